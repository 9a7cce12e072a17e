"""From the options of a command to the values that the library takes."""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import typer

from ratta._base.errors import UsageError
from ratta._base.work import log
from ratta._encoders.runtime import Runtime
from ratta._inputs.classes.prompts import read_templates
from ratta._inputs.images.rendering import read_rendering
from ratta._inputs.settings import Settings
from ratta._setup.methods import NAMES, unread

if TYPE_CHECKING:
    from ratta._classifier.choices import Choices
    from ratta._classifier.classifier import Classifier
    from ratta._inputs.files.splitting import Splitting
    from ratta._setup.setup import NamedParts, Setup

_SETTINGS = [field.name for field in fields(Settings)]
_HELD_BY_A_FILE = ("classes", "index", "templates", "examples")


class ClassifierCall(NamedTuple):
    """A call that has been checked, with nothing slow done yet."""

    setup: "Setup"
    method: str
    choices: "Choices"

    def build(self) -> "Classifier":
        from ratta._classifier.classifier import Classifier

        return Classifier(self.setup, method=self.method, **vars(self.choices))


def given(context: typer.Context, name: str) -> Any:
    """Return an option's value, or None if the user left it out."""
    source = context.get_parameter_source(name)
    return None if source is None or source.name == "DEFAULT" else context.params[name]


def listed(names: str) -> list[str]:
    return names.replace(",", " ").split()


def runtime(context: typer.Context) -> Runtime:
    options = context.params
    rendering = read_rendering(options.get("bands"), options.get("value_range"))
    return Runtime(options["device"], options["backend"], rendering)


def splitting(context: typer.Context) -> "Splitting":
    from ratta._inputs.files.splitting import Splitting

    names = {field.name for field in fields(Splitting)}
    return Splitting(**{name: value for name, value in context.params.items() if name in names})


def settings(context: typer.Context, usual: Settings) -> Settings:
    """Return `usual`, changed by those of a command's options that have the names of its fields."""
    changes = {name: value for name in _SETTINGS if (value := given(context, name)) is not None}
    if path := changes.get("ensemble_templates"):
        changes["ensemble_templates"] = read_templates(Path(path))
    return replace(usual, **changes)


def warn_of_ignored(context: typer.Context, methods: Sequence[str], used: Sequence[str] = ()) -> None:
    """`used` are settings that the command itself reads."""
    passed = [name for name in _SETTINGS if name not in used and given(context, name) is not None]
    if ignored := unread(passed, methods):
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in ignored)
        readers = [name for name in NAMES if not unread(ignored, [name])]
        hint = (
            f" For an effect, use --method {'ratta' if 'ratta' in readers else readers[0]}."
            if readers
            else ""
        )
        log.warning("Ignoring %s: not used by %s.%s", flags, " or ".join(methods), hint)


def named(context: typer.Context) -> "NamedParts":
    from ratta._setup.setup import NamedParts

    options = context.params
    return NamedParts(
        classes=options["classes"],
        index=options["index"],
        template=options.get("templates") or None,
        examples=options.get("examples"),
        model=options["model"],
        runtime=runtime(context),
    )


def named_setup(context: typer.Context) -> "Setup":
    """Build the setup from --project, or else from --classes and what goes with it."""
    options = context.params
    if options["project"] is None:
        if options["classes"] is None:
            raise UsageError("name the classes with --classes, or a project with --project")
        from ratta._setup.setup import NamedSetup

        return NamedSetup(named(context))
    if any(options.get(name) for name in _HELD_BY_A_FILE):
        raise UsageError("--project holds its own classes, index, templates and examples; leave those out")
    from ratta._project.project import Project
    from ratta._project.setup import ProjectSetup

    return ProjectSetup(Project(options["project"], runtime(context), options["model"]))


def classifier_call(context: typer.Context) -> ClassifierCall:
    options = context.params
    if options["compiled"] and any(options.get(name) for name in _HELD_BY_A_FILE):
        raise UsageError("--classifier holds its own classes, index, templates and examples; leave those out")
    if options["compiled"] and options["project"]:
        raise UsageError("give either --classifier or --project")
    if all(options[name] is None for name in ("classes", "project", "compiled")):
        raise UsageError(
            "name the classes with --classes, a compiled file with --classifier, or a project with --project"
        )
    from ratta._classifier.choices import Choices
    from ratta._classifier.compiled import CompiledSetup

    setup: Setup
    if options["compiled"]:
        setup = CompiledSetup(options["compiled"], options["model"], runtime(context))
        usual = setup.choices
    else:
        setup = named_setup(context)
        usual = Choices()
    method = setup.check_method(options.get("method"))
    wanted = settings(context, usual.settings)
    warn_of_ignored(context, [method])
    used = replace(wanted, **{name: getattr(usual.settings, name) for name in unread(_SETTINGS, [method])})
    choices = usual.changed(used, given(context, "top_k"), given(context, "min_score"))
    return ClassifierCall(setup, method, choices)
