"""Print docs/commands.md from the commands themselves. Run it with `make reference`."""

import typer

from ratta._cli import app


def sections(command, name, parent=None):
    context = command.context_class(command, info_name=name, parent=parent, terminal_width=104)
    if not hasattr(command, "commands"):
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child_name, child in getattr(command, "commands", {}).items():
        yield from sections(child, child_name, context)


print("# Commands\n")
print("Results go to stdout, and messages to stderr. The exit code is 0 when all is done, 1 when some")
print("inputs failed or the run did, and 2 for a wrong call. `make reference` writes this page.\n")
print("\n".join(sections(typer.main.get_command(app), "ratta")), end="")
