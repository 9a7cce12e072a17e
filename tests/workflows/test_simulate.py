import json

import numpy as np
import pytest
import tiny
from PIL import Image

from ratta import Index
from ratta._core.arrays import unit
from ratta._core.learning.survey import TextWeights
from ratta._encoders.encoder import Encoder
from ratta._workflows.simulation.contest import CHOOSERS, LEARNERS, OURS, Contest, Contestant
from ratta._workflows.simulation.replay import Answers, at_random, following, replay, whole, with_some_apart
from ratta._workflows.simulation.rivals import RIVALS

CLASSES = 3
DIM = 256


@pytest.fixture
def data(tmp_path):
    for at, colour in enumerate(tiny.COLOURS):
        tiny.write_pictures(tmp_path / "data" / colour, 10, start=400 + 20 * at, colours=[colour])
    return tmp_path / "data"


@pytest.fixture
def simulate(ratta, data, siglip):
    return lambda *more: ratta("simulate", data, "--model", siglip, "--backend", "torch", *more)


@pytest.fixture
def misnamed():
    """Three clear groups of 20, each of which leans slightly towards the next one's name."""
    random = np.random.default_rng(0)
    truth = np.arange(60) % CLASSES
    centres = unit(random.normal(size=(CLASSES, DIM)))
    vectors = unit(centres[truth] + random.normal(0, 0.02, (60, DIM))).astype(np.float32)
    weights = 0.5 * np.roll(centres, 1, axis=0).astype(np.float32)
    return vectors, truth, TextWeights(weights, weights[:0])


def always_first(images, rows, labels):
    return Answers(np.tile([0.5, 0.25, 0.25], (len(images.vectors), 1)))


def test_a_labelled_image_counts_as_its_label_and_has_no_part_in_calibration(misnamed):
    case = whole(*misnamed)
    accuracy, apart, calibration = replay(
        case, always_first, following(np.array([1, 2, 4])), [0, 1], 0
    ).marks.T
    assert accuracy == pytest.approx([100 * 20 / 60, 100 * 23 / 60])
    assert calibration == pytest.approx([50 - 100 * 20 / 60, 50 - 100 * 20 / 57])
    assert np.isnan(apart).all()
    mistaken = replay(case, always_first, following(np.array([0, 3, 6])), [1], 0, told=np.ones(60, int))
    assert mistaken.marks[0, 0] == pytest.approx(100 * 17 / 60)


@pytest.mark.parametrize("learner", LEARNERS)
def test_labels_put_wrong_names_right(misnamed, learner):
    case = with_some_apart(*misnamed, seed=0)
    members = [np.flatnonzero(case.truth[:48] == label)[:3] for label in range(CLASSES)]
    marks = replay(case, LEARNERS[learner], following(np.ravel(members, "F")), [0, 3], 0).marks
    assert marks[0, :2].max() < 34
    assert marks[1, :2].tolist() == [100, 100]


@pytest.mark.parametrize("learner", LEARNERS)
def test_images_held_apart_move_no_other_answer(misnamed, learner):
    case = with_some_apart(*misnamed, seed=0)
    alone = whole(case.images.archive, case.truth[:48], case.images.names)
    rows = np.arange(5)
    beside, without = (LEARNERS[learner](each.images, rows, each.truth[rows]) for each in (case, alone))
    assert beside.probabilities[:48] == pytest.approx(without.probabilities, abs=1e-4)


@pytest.mark.parametrize("chooser", CHOOSERS)
def test_a_run_depends_only_on_the_labels_that_it_asked_for(misnamed, chooser):
    case = with_some_apart(*misnamed, seed=1)
    asked = Contest(case, [2]).run(Contestant("ratta", chooser), 0).asked
    assert len(set(asked)) == 2 * CLASSES
    assert asked.max() < 48
    other = (case.truth + 1) % CLASSES
    other[asked] = case.truth[asked]
    again = Contest(case._replace(truth=other), [2]).run(Contestant("ratta", chooser), 0)
    assert again.asked.tolist() == asked.tolist()


def test_rivals_get_the_labels_that_ratta_chose(misnamed):
    contest = Contest(whole(*misnamed), [2])
    for rival in RIVALS:
        assert (
            contest.run(Contestant(rival, "ratta"), 0).asked.tolist() == contest.run(OURS, 0).asked.tolist()
        )


def test_a_chooser_may_not_ask_twice(misnamed):
    with pytest.raises(ValueError, match="have no label"):
        replay(whole(*misnamed), always_first, following(np.array([0, 1, 2, 2, 3, 4])), [2], 0)


@pytest.mark.parametrize("rival", RIVALS)
def test_a_rival_takes_labels_of_one_class_alone(misnamed, rival):
    answers = RIVALS[rival](with_some_apart(*misnamed, seed=0).images, np.array([0, 1]), np.array([2, 2]))
    assert answers.probabilities.sum(1) == pytest.approx(np.ones(60), abs=1e-4)


def test_seeds_change_random_labels_and_the_images_held_apart(misnamed):
    first, second = (replay(whole(*misnamed), always_first, at_random, [2], seed).asked for seed in (0, 1))
    assert set(first) != set(second)
    first, second = (with_some_apart(*misnamed, seed).images.apart for seed in (0, 1))
    assert set(first[:, 0]) != set(second[:, 0])


def test_the_summary(simulate):
    done = simulate("--budgets", "2,0,50", "--seeds", 2, "--json")
    summary = json.loads(done.out)
    assert (summary["images"], summary["images_held_apart"], summary["classes"]) == (30, 6, 3)
    assert (summary["budgets"], summary["labels"]) == ([0, 2, 50], [0, 6, 30])
    methods = summary["methods"]
    assert len(methods) == 3 + 2 * len(RIVALS)
    assert {figures["accuracy"][-1] for figures in methods.values()} == {100}
    assert len({figures["accuracy"][0] for figures in methods.values() if figures["learner"] in RIVALS}) == 1
    assert methods["ratta"]["calibration_error"][-1] is None
    assert (methods["ratta"]["distinct_runs"], methods["ratta"]["accuracy_deviation"]) == (1, None)
    assert methods["ratta/random"]["distinct_runs"] == 2
    assert "of one run, not a mean of 2" in done.err
    assert "The labels run out" in done.err


def test_the_table_and_the_plot(simulate, data, tmp_path):
    (data / "red" / "broken.png").write_bytes(b"not a picture")
    done = simulate("--no-rivals", "--seeds", 1, "--plot", tmp_path / "curve.PNG")
    header, ours, calibration = done.out.split("\n\n")[0].splitlines()
    assert header.split()[2:] == ["0", "(0)", "1", "(3)", "2", "(6)", "5", "(15)", "sd"]
    assert ours.count("/") == 5
    assert calibration.startswith("ratta's calibration error")
    assert (done.code, "leave out 1 unreadable image" in done.out) == (1, True)
    with Image.open(tmp_path / "curve.PNG") as plot:
        assert plot.format == "PNG"


def test_an_index_gives_the_vectors(ratta, data, siglip, tmp_path, monkeypatch):
    Index.open(tmp_path / "index", create=True, model=siglip).add(data)
    monkeypatch.setenv("RATTA_CACHE_DIR", str(tmp_path / "empty cache"))
    monkeypatch.setattr(Encoder, "embed_cached", lambda *_: pytest.fail("an image was encoded"))
    done = ratta("simulate", data, "--index", tmp_path / "index", "--no-rivals", "--limit", 12, "--json")
    assert json.loads(done.out)["images"] == 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--budgets", "1,-2"], "whole numbers"),
        (["--budgets", "0.5"], "whole numbers"),
        (["--budgets", ""], "whole numbers"),
        (["--plot", "curve.gif"], ".png, .svg or .pdf"),
        (["--limit", "1"], "two images or more"),
    ],
)
def test_bad_calls(simulate, arguments, message):
    done = simulate(*arguments)
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_one_class_is_refused(ratta, siglip, tmp_path):
    tiny.write_pictures(tmp_path / "data" / "red", 3)
    done = ratta("simulate", tmp_path / "data", "--model", siglip)
    assert (done.code, "two classes or more" in done.err) == (2, True)


def test_the_plot_never_replaces_an_image(simulate, data):
    image = next(data.glob("*/*.png"))
    before = image.read_bytes()
    assert "is an input" in simulate("--plot", image).err
    assert image.read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "rival"), [(["--goal", 80], "pac-labels"), (["--recall", "red=80"], "buscarpy")]
)
def test_a_goal_is_replayed_beside_its_rival(simulate, flags, rival):
    methods = json.loads(simulate(*flags, "--seeds", 2, "--json").out)["methods"]
    assert list(methods) == ["ratta", rival]
    assert all(0 < each["looks"] <= 30 and each["reached"][0] >= 80 for each in methods.values())
    assert "0 of 1" in simulate(*flags, "--seeds", 1).out


def test_a_goal_that_is_none_is_refused(simulate):
    for flags in (["--goal", 101], ["--recall", "pink=90"], ["--goal", 90, "--plot", "x.png"]):
        assert simulate(*flags).code == 2
