"""What a method of your own is written against. See the manual's page on Python."""

from ratta._encoders.views.kinds import Views
from ratta._research.database import Database
from ratta._research.interface import Answer, Method, Query, Support
from ratta._research.task import Task

__all__ = ["Answer", "Database", "Method", "Query", "Support", "Task", "Views"]
