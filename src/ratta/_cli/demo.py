"""`ratta demo`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import ratta
from ratta._base.work import log
from ratta._cli import options

_GOAL = 90
"""Percent. A higher one would take most of so small an archive."""
_NEXT_STEPS = """
Now finish an archive of your own, in a browser:

  ratta review path/to/photos/ --classes "cat,dog\""""


def demo(
    folder: Annotated[Path, Option(help="Where the demo puts its files.")] = Path("ratta-demo"),
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
) -> None:
    """Take a tour: finish a small archive to a goal, classify new photos, and write the reports."""
    from ratta._project.exports.status_text import goal_text
    from ratta._project.setup import ProjectSetup
    from ratta._workflows.batch import Batch, Outputs
    from ratta._workflows.demo import SUBJECTS, lay_out, subject_of

    lay_out(folder)
    log.info("The photos are free to use:")
    for subject in SUBJECTS.values():
        log.info("  %s: %s", subject.file, subject.credit)
    log.info("The archive is made of crops of those photos, so this tour says nothing of accuracy.")
    index = ratta.Index.open(
        folder / "archive.index", create=True, model=model, device=device, backend=backend
    )
    index.add(folder / "archive")
    file = folder / "labels.ratta"
    if not file.exists():
        ratta.Project.create(file, folder / "descriptions.json", index)
    project = ratta.Project.open(file, who="ratta demo", model=model, device=device, backend=backend)

    log.info("The demo answers the questions itself, as it knows which photo each crop is from.")
    log.info("%s", goal_text(project.goal(accuracy=_GOAL)))
    while questions := project.next():
        project.label({each.id: subject_of(each.image) for each in questions})
    status = project.status()
    if status.goal:
        log.info("%s", goal_text(status.goal))
    log.info("%s", status.statement)
    for name in ("labels.csv", "finished.html"):
        project.export(folder / name)
        log.info("Wrote %s.", folder / name)

    setup = ProjectSetup(project)
    batch = Batch([folder / "photos"], setup, Outputs(report=folder / "report.html"))
    failed = batch.run(ratta.Classifier(setup))
    print(_NEXT_STEPS)
    raise typer.Exit(1 if failed else 0)
