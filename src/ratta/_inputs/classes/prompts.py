"""Templates: checking and filling the user's, and the built-in ones."""

from collections.abc import Sequence
from pathlib import Path

from ratta._base.errors import UsageError
from ratta._base.files import read_text
from ratta._base.text import check_length, quoted

# They vary the picture and say nothing of the subject, so they suit any class.
BUILT_IN_TEMPLATES = (
    "{}",
    "this picture shows a {}.",
    "a typical {}.",
    "a {}, seen from close by.",
    "a {}, seen from a distance.",
    "a sharp, well-lit photograph of a {}.",
    "a casual snapshot of a {}.",
    "a {} in its usual surroundings.",
    "a {} that fills the frame.",
    "a detail of a {}.",
    "an example of what a {} looks like.",
    "an image captioned {}.",
)


class StoredTemplates(tuple[str, ...]):
    """The templates of a project or a compiled file, which must open whatever the limit is today."""


def check_templates(template: str | Sequence[str]) -> tuple[str, ...]:
    if isinstance(template, StoredTemplates):
        return template
    templates = (template,) if isinstance(template, str) else tuple(template)
    if not templates:
        raise UsageError("at least one template is needed")
    for each in templates:
        check_length(str(each), "a template")
        if not isinstance(each, str) or "{}" not in each:
            raise UsageError(f"the template {quoted(str(each))} needs {{}} where the class name goes")
    return tuple(" ".join(each.encode(errors="replace").decode().split()) for each in templates)


def read_templates(path: Path) -> tuple[str, ...]:
    """Read a file with one template a line."""
    lines = [line for line in read_text(path).splitlines() if line.strip()]
    try:
        return check_templates(lines)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def spoken(name: str) -> str:
    return name.replace("_", " ")


def fill(template: str, name: str) -> str:
    # Not `str.format`, to which any other brace is an error.
    return template.replace("{}", spoken(name))
