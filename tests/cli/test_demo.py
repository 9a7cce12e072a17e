import csv

from ratta import Project
from ratta._workflows.demo import subject_of


def test_the_demo_finishes_its_archive_and_can_be_run_again(ratta, siglip, tmp_path, monkeypatch):
    monkeypatch.setattr("ratta._workflows.demo._CROPS_A_PHOTO", 3)
    folder = tmp_path / "demo"
    for _ in range(2):
        run = ratta("demo", "--folder", folder, "--model", siglip)
        assert run.code == 0
        assert "Met, after" in run.err
    assert Project.open(folder / "labels.ratta").status().goal.met
    rows = list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))
    assert len(rows) == 21
    assert sum(row["label"] == subject_of(row["image"]) for row in rows) >= 19
    assert "Evidence for" in (folder / "report.html").read_text()
