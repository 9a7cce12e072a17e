"""The pages of `classify --report` and `eval --report`, and the card that other pages share."""

import base64
import io
import json
import math
import re
import shutil
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
import tifffile
import tiny
from PIL import Image
from web import jpeg

from ratta import Classifier, Prediction
from ratta._base.prediction import Evidence, Match, Score
from ratta._outputs.reports.evidence import write_report
from ratta._outputs.reports.pages import render
from ratta._research.bench.ranking import Ranking
from ratta._research.bench.results import Outcome
from ratta.methods import Answer, Method, Support

PHONE = {"width": 390, "height": 700}
LONG = "Pneumonoultramicroscopic" * 8
OVERFLOWING = """() => [...document.querySelectorAll("body *")].filter((each) => !each.closest("option")
  && each.getBoundingClientRect().right > innerWidth).map((each) => each.outerHTML.slice(0, 80))"""


def changed(winner="rust", loser="blight", **changes):
    """An answer that retrieval changed, although the loser has the picture with the best score."""
    prediction = Prediction(
        image="leaf.jpg",
        label=winner,
        score=0.7,
        top=(Score(winner, 0.7), Score(loser, 0.3)),
        initial=Score(loser, 0.8),
        evidence=(
            Evidence(winner, ("spots",), (Match("kept", "a.jpg", 0.21),), 0.9, 0.2, 0.7, 3.1),
            Evidence(loser, ("patches",), (Match("gone", "b.jpg", 0.64),), 0.95, 0.8, 0.3, -0.4),
        ),
    )
    return replace(prediction, **changes)


@pytest.fixture
def show(page, tmp_path):
    def show(*predictions):
        write_report(tmp_path / "report.html", predictions, lambda _: {"kept": jpeg()}, {"Model": LONG}, [])
        page.goto((tmp_path / "report.html").as_uri())
        page.add_style_tag(content=".card { content-visibility: visible }")
        return page.locator(".card")

    return show


def test_the_figures_of_a_card_are_those_that_decide(show):
    card = show(changed())
    won, lost = (" ".join(text.split()) for text in card.locator(".evidence").all_inner_texts())
    assert "rust the answer 20% → 70% pull +3.1" in won
    assert "blight first answer, lost 80% → 30% pull \N{MINUS SIGN}0.4" in lost
    assert "0.64" not in lost
    assert "95%" not in lost
    assert "The pull counts all its pictures" in lost
    assert "pictures of “rust” outweighed" in card.locator(".why").inner_text()


@pytest.mark.parametrize(
    ("first", "pulls", "why"),
    [
        ("blight", (0.1, -3), "too unlike the archive's pictures"),
        ("blight", (None, None), "retrieved pictures moved the answer from “blight” to “rust”"),
        ("rust", (2, 0), "agree, with a pull 2.0 above that of “blight”"),
        ("rust", (0, 2), "leans towards “blight”"),
        ("rust", (0.1, 0), "the texts decide"),
    ],
)
def test_the_reason_follows_the_pulls(show, first, pulls, why):
    evidence = tuple(replace(each, pull=pull) for each, pull in zip(changed().evidence, pulls, strict=True))
    assert why in show(changed(initial=Score(first, 0.8), evidence=evidence)).locator(".why").inner_text()


def test_the_pulls_account_for_the_answers(index, photos):
    classes = {f"{colour} {at}": [f"{colour} thing {at}"] for colour in tiny.COLOURS for at in "abcd"}
    predictions = list(Classifier(classes, index, top_k=len(classes)).predict_many(photos))
    assert any(each.label != each.initial.label for each in predictions)
    for prediction in predictions:
        shown = {each.label: each for each in (*prediction.evidence, prediction.initial_evidence) if each}
        assert shown[prediction.initial.label].before == prediction.initial.score
        assert shown[prediction.label].after == prediction.score
        assert (
            max(shown.values(), key=lambda each: math.log(each.before) + each.pull).label == prediction.label
        )
        total = sum(each.score for each in prediction.top) + (prediction.none_score or 0)
        assert total == pytest.approx(1, abs=0.005)


def test_a_first_answer_that_examples_overturn_keeps_its_evidence(index, photos, tmp_path):
    classes = {f"{colour} {at}": [f"{colour} thing {at}"] for colour in tiny.COLOURS for at in "abcd"}
    for at, colour in enumerate(tiny.COLOURS):
        tiny.write_pictures(tmp_path / "taught" / f"{colour} b", 5, start=300 + 10 * at, colours=[colour])
    predictions = Classifier(classes, index, examples=tmp_path / "taught").predict_many(photos)
    fallen = [each for each in predictions if each.initial.label not in {one.label for one in each.evidence}]
    assert fallen
    for each in fallen:
        assert each.initial_evidence.descriptions == tuple(classes[each.initial.label])


def test_a_first_answer_that_the_method_passes_over_is_kept(index, photos):
    class Contrary(Method):
        def __init__(self, task):
            pass

        def answer(self, query):
            return Answer(query.views.new_tensor([0.25, 0.75]), query.views.new_tensor([1, 0]), (Support(1),))

    line = Classifier("red,blue", index, method=Contrary).predict(photos[0]).to_dict()
    empty = {"descriptions": [], "images": []}
    assert line["evidence"] == [{"label": "blue", **empty, "before": 0, "after": 0.75}]
    assert line["initial_evidence"] == {"label": "red", **empty, "before": 1, "after": 0.25}
    assert not {"rejected", "by_person", "none_score"} & set(line)


def test_the_first_answer_is_shown_however_far_it_fell(show):
    won, lost = changed().evidence
    others = (replace(won, label="scab"), replace(won, label="mould"))
    cards = show(changed(evidence=(won, *others, lost)), changed(evidence=(won,), initial_evidence=lost))
    for card in cards.all():
        assert "blight first answer, lost" in card.locator("h3").last.inner_text()


def test_terms_open_by_keyboard_and_by_touch(show, page, browser):
    trust = show(changed()).locator(".evidence .terms").first
    assert "believed to be of this class" not in trust.inner_text()
    trust.locator("summary").press("Enter")
    assert "believed to be of this class" in trust.inner_text()
    with browser.new_context(has_touch=True, viewport=PHONE) as phone:
        tab = phone.new_page()
        tab.goto(page.url)
        tab.get_by_text("What the scores mean").tap()
        assert tab.get_by_text("the chance that a class is right").is_visible()


def test_what_fits_no_class_is_no_plain_answer(show, page):
    faint = {"score": 0.1, "none_score": 0.85}
    cards = show(changed(), changed(**faint), changed(label=None, rejected=True), changed(label=None))
    headings = ["rust", "Probably none of these", "None of these", "Not sure enough"]
    assert cards.locator("h2").all_inner_texts() == headings
    assert page.locator(".doubtful h2").all_inner_texts() == headings[1:]
    assert page.locator(".doubtful").get_by_text("the answer", exact=True).count() == 0
    assert cards.nth(1).locator(".ranks li").first.inner_text().split() == ["none", "of", "these", "85%"]


def test_min_score_hides_no_changed_answer(show, page):
    show(changed(label=None), changed(label=None, initial=Score("rust", 0.6)))
    page.get_by_label("Changed answers only (1)").check()
    assert "outweighed" in page.locator(".card:visible .why").inner_text()


def test_examples_are_the_users_own(ratta, class_file, index, tmp_path, page):
    given = tiny.write_pictures(tmp_path / "taught/red", 2, start=300, colours=["red"])
    options = ["--classes", class_file, "--index", index.path, "--examples", tmp_path / "taught"]
    photo = shutil.copy(given[0], tmp_path)
    result = ratta("classify", photo, *options, "--format", "jsonl", "--report", tmp_path / "r.html")
    line = json.loads(result.out)
    images = [image for each in line["evidence"] for image in each["images"]]
    assert line["by_person"]
    assert {image["source"] for image in images if image.get("labelled")} == set(map(str, given))
    page.goto((tmp_path / "r.html").as_uri())
    assert page.locator(".strip").get_by_text("your example").count() == len(given)
    assert "A person gave this label" in page.text_content(".why")
    assert "unlabelled" not in page.locator("body > p").inner_text()


def test_files_of_one_name_and_accents(show, page):
    decomposed = unicodedata.normalize("NFD", "café.jpg")
    paths = ["/all/may/a/1.jpg", "/all/june/a/1.jpg", "/all/may/2.jpg", f"/all/{decomposed}"]
    cards = show(*(changed(image=path) for path in paths))
    names = cards.locator("> figure > figcaption").all_text_contents()
    assert names == ["may/a/1.jpg", "june/a/1.jpg", "2.jpg", decomposed]
    for typed in ("CAFÉ", decomposed, "cafe.j"):
        page.get_by_label("File").fill(typed)
        assert page.locator(".card:visible").get_attribute("data-name") == decomposed


def test_a_new_filter_starts_at_the_top(show, page):
    show(*[changed()] * 12)
    page.evaluate("scrollTo(0, 1500)")
    assert page.evaluate("scrollY") == 1500
    page.get_by_label("Changed answers only").dispatch_event("click")
    assert page.evaluate("scrollY") == 0


def test_a_missing_picture_says_so(show, page):
    assert show(changed()).locator(".missing").all_inner_texts() == ["No preview", "No thumbnail"]
    page.set_content(render("cards.html", cards=[(changed(), jpeg())], thumbnails={"kept": jpeg()}, said=()))
    assert page.locator(".missing").all_inner_texts() == ["No thumbnail"]


@pytest.mark.parametrize("width", [390, 1000])
def test_long_names_stay_on_the_page(show, page, width):
    page.set_viewport_size({"width": width, "height": 700})
    show(changed(LONG, f"not {LONG}", image=LONG))
    assert page.evaluate(OVERFLOWING) == []


def outcome(right, of=100):
    answers = np.arange(of) >= right
    return Outcome(np.zeros(of, int), answers[:, None].astype(int), np.ones(of), {}, False, ())


@pytest.mark.parametrize(
    ("right", "headline", "certainty"),
    [
        # Their own intervals overlap, but image by image the leader never loses.
        (
            {"a": 50, "b": 60},
            "“b” wins, with 60.0% right",
            "“b” is ahead of “a” by more than chance explains.",
        ),
        # Resampling alone would call four images a difference.
        ({"a": 56, "b": 60}, "“b” leads, with 60.0% right", "On 100 images, “b” cannot be told from “a”."),
        (
            {"a": 60, "b": 60},
            "“a” and “b” tie, with 60.0% right",
            "On 100 images, “a” cannot be told from “b”.",
        ),
        ({"a": 60}, "“a” gets 60.0% right", "No other method was run to compare it with."),
    ],
)
def test_how_sure_the_order_is(right, headline, certainty):
    ranking = Ranking({name: outcome(count) for name, count in right.items()})
    assert (ranking.headline, ranking.certainty) == (headline, certainty)


def test_a_verdict_never_disagrees_with_its_interval():
    for right in range(50, 61):
        behind, leader = outcome(right), outcome(60)
        standing = Ranking({"leader": leader, "other": behind}).standings[1]
        timed = replace(behind, seconds=dict.fromkeys(("answer", "encode", "prepare"), 0))
        in_table = timed.figures(leader)["intervals"]["difference"]
        assert in_table == list(standing.gap_interval)
        assert standing.is_behind == (in_table[1] < 0) == (right <= 54)


def test_reports_hold_no_absolute_path(ratta, class_file, index, tmp_path):
    files = tiny.write_pictures(tmp_path / "data/red", 6, start=200)
    (tmp_path / "data/red/broken.png").write_text("no image")
    common = ["--classes", class_file, "--index", index.path, "--report", tmp_path / "r.html"]
    for command in (["classify", tmp_path / "data"], ["eval", tmp_path / "data", "--method", "text"]):
        assert ratta(*command, *common).code == 1
        text = (tmp_path / "r.html").read_text()
        assert str(tmp_path.parent).lstrip("/") not in text
        assert "broken.png" in text
        assert any(file.name in text for file in files)


def test_the_comparison_shows_the_bands_that_the_model_saw(ratta, siglip, tmp_path):
    bands = np.zeros((40, 40, 4), np.uint16)
    for at, name in enumerate(("a", "b")):
        (tmp_path / "data" / name).mkdir(parents=True)
        bands[..., 3] = 1000 + at
        tifffile.imwrite(tmp_path / "data" / name / "1.tif", bands, photometric="minisblack", planarconfig=1)
    options = ["--model", siglip, "--backend", "torch", "--method", "text", "--report", tmp_path / "r.html"]
    assert ratta("eval", tmp_path / "data", "--bands", "4,1,2", "--range", "0,2000", *options).code == 0
    encoded = re.search(r'jpeg;base64,([^"]+)', (tmp_path / "r.html").read_text())[1]
    shown = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))))
    assert shown.mean((0, 1)) == pytest.approx([127, 0, 0], abs=3)


def test_the_comparison_on_a_phone_and_in_the_dark(ratta, index, tmp_path, page):
    names = dict(zip(tiny.COLOURS, (LONG, "green", f"{LONG} blue"), strict=True))
    for at, (colour, name) in enumerate(names.items()):
        tiny.write_pictures(tmp_path / "data" / name, 4, start=200 + 10 * at, colours=[colour])
    options = ["--classes", ",".join(names.values()), "--index", index.path, "--report", tmp_path / "r.html"]
    result = ratta("eval", tmp_path / "data", "--method", "text,ratta-plus,tda", "--json", *options)
    methods = json.loads(result.out)["methods"]
    leader = max(methods, key=lambda name: methods[name]["top1"])
    page.goto((tmp_path / "r.html").as_uri())
    assert re.match(f"“{leader}.* {methods[leader]['top1']:.1f}% right", page.inner_text("#verdict h2"))
    assert page.locator("#order .range").count() == len(methods) - 1
    assert LONG in page.inner_text("main")
    terms = page.locator(".glossary dt").all_inner_texts()
    for heading in page.locator("thead th").all_inner_texts()[1:]:
        assert heading.removesuffix(" (95%)") in terms
    for width in (800, PHONE["width"]):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate(OVERFLOWING) == []
    drawn = "(texts) => texts.map((each) => parseFloat(getComputedStyle(each).fontSize) * (each.getCTM ? "
    drawn += "Math.hypot(each.getCTM().a, each.getCTM().b) : 1))"
    assert min(page.locator(".chart :is(text, .ticks span, .row span)").evaluate_all(drawn)) >= 11
    colours = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.append(page.locator("svg text").first.evaluate("(text) => getComputedStyle(text).fill"))
    assert colours[0] != colours[1]
