"""What a method of your own is written against. See the manual's page for researchers."""

from ratta._encoders.views.kinds import Views
from ratta._methods.database import Database
from ratta._methods.interface import Answer, Method, Query
from ratta._methods.support import Support
from ratta._methods.task import Task

__all__ = ["Answer", "Database", "Method", "Query", "Support", "Task", "Views"]
