import gzip
import json
import os
import re
import subprocess
import sys
import threading
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import web
from hypothesis import given
from hypothesis import strategies as st
from web import jpeg

from ratta import Index
from ratta._inputs.classes.caption_matching import NameMatcher
from ratta._workflows.harvest import client
from ratta._workflows.harvest import robots as manners
from ratta._workflows.harvest.lists import read_list


@pytest.fixture
def harvest(ratta, siglip, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.01)

    def run(rows, *options, private=True):
        (tmp_path / "list.tsv").write_text("".join(f"{caption}\t{url}\n" for url, caption in rows))
        arguments = [tmp_path / "index", tmp_path / "list.tsv", "--classes", "red,blue", "--model", siglip]
        result = ratta("harvest", *arguments, "--json", *options, *["--allow-private"] * private)
        return json.loads(result.out) | {"code": result.code}

    return run


def fill(site, count, colour="red"):
    site.pages |= {f"/{colour}{at}": jpeg(colour, at) for at in range(count)}
    return [(f"{site.url}/{colour}{at}", f"A {colour.upper()} thing, {at}") for at in range(count)]


def endless(handler):
    handler.reply(200, Content_Length=None)
    while True:
        handler.wfile.write(b"x" * 65536)


def drip(handler):
    handler.reply(200, Content_Length=None)
    while not handler.server.closing.wait(0.1):
        handler.wfile.write(b"x")


def test_every_failure_is_counted_and_only_some_are_retried(harvest, site, stored, tmp_path, monkeypatch):
    monkeypatch.setenv("RATTA_MAX_DOWNLOAD_SECONDS", "3")
    monkeypatch.setenv("RATTA_MAX_DOWNLOAD_MB", "1")
    asked = []

    def limited(handler):
        asked.append(time.monotonic())
        handler.reply(200, jpeg(seed=3)) if asked[1:] else handler.reply(429, Retry_After=1)

    site.pages |= {
        "/good": jpeg(seed=1),
        "/copy": jpeg(seed=1),
        "/moved": lambda handler: handler.reply(302, Location="/target"),
        "/limited": limited,
        "/stall": lambda handler: site.closing.wait(),
        "/drip": drip,
        "/endless": endless,
        "/loop": lambda handler: handler.reply(301, Location="/loop"),
        "/file": lambda handler: handler.reply(302, Location=(tmp_path / "list.tsv").as_uri()),
        "/busy": lambda handler: handler.reply(429, Retry_After=3600),
        "/broken": lambda handler: handler.reply(503),
        "/dropped": lambda handler: handler.reply(200, b"half", Content_Length=100),
        "/html": b"<html>Sign in</html>",
        "/tiny": jpeg(size=(63, 200)),
        "/noai": lambda handler: handler.reply(200, jpeg(seed=4), X_Robots_Tag="nofollow, NoAI"),
        "/sneak": lambda handler: handler.reply(302, Location="/closed/a.jpg"),
        "/gone": None,
    }
    rows = [(site.url + path, "a red thing") for path in site.pages] + [(site.url + "/other", "a bored dog")]
    site.pages |= {"/target": jpeg(seed=2), "/robots.txt": b"User-agent: *\nDisallow: /closed/*.jpg$\n"}
    first = harvest(rows)
    again = {"timed out": 2, "too large": 1, "too many redirects": 1, "not an http or https URL": 1}
    again |= {"HTTP 429": 1, "HTTP 503": 1, "connection failed": 1, "forbidden by robots.txt": 1}
    final = {"duplicate": 1, "not an image": 1, "too small": 1, "opted out by X-Robots-Tag": 1, "HTTP 404": 1}
    assert (first["code"], first["added"], first["failures"]) == (0, 3, again | final)
    assert asked[1] - asked[0] >= 1
    assert [site.paths().count(path) for path in ("/broken", "/busy", "/robots.txt", "/other")] == [
        3,
        1,
        1,
        0,
    ]
    assert "/closed/a.jpg" not in site.paths()
    assert all(request.headers["User-Agent"].startswith("ratta/") for request in site.requests)
    assert (site.url + "/moved", "a red thing") in [
        (r["source"], r["caption"]) for r in stored(tmp_path / "index").values()
    ]
    site.pages["/broken"] = jpeg(seed=5)
    del again["HTTP 503"]
    second = harvest(rows, "--min-size", 32)
    assert (second["added"], second["done_before"], second["failures"]) == (2, 7, again)


def test_the_cap_is_met_despite_failures_and_holds_on_a_rerun(harvest, site):
    rows = [(f"{site.url}/gone{at}", "red") for at in range(4)] + fill(site, 10) + fill(site, 2, "blue")
    for cap, expected in ((3, [3, 2]), (3, [3, 2]), (5, [5, 2])):
        assert [each["images"] for each in harvest(rows, "--max-per-class", cap)["classes"]] == expected
    assert len([path for path in site.paths() if path != "/robots.txt"]) == 4 + 5 + 2


def test_a_host_gets_few_requests_at_once(harvest, site):
    active, peaks = set(), []

    def slow(handler):
        active.add(threading.get_ident())
        peaks.append(len(active))
        time.sleep(0.05)
        active.remove(threading.get_ident())
        handler.reply(404)

    site.pages |= {f"/{at}": slow for at in range(24)}
    harvest([(site.url + path, "red") for path in site.pages])
    assert 1 < max(peaks) <= client.CONNECTIONS_PER_HOST


def test_robots_out_of_reach_forbids_for_now(harvest, site):
    rows, site.pages["/robots.txt"] = fill(site, 2), lambda handler: handler.reply(500)
    assert harvest(rows)["failures"] == {"robots.txt unavailable": 2}
    del site.pages["/robots.txt"]
    assert harvest(rows)["added"] == 2


def test_private_addresses_are_refused_until_allowed(harvest, site):
    rows = fill(site, 2)
    rows[1] = (rows[1][0].replace("127.0.0.1", "localhost"), "red")
    refused = harvest(rows, private=False)
    assert (refused["code"], refused["failures"], site.requests) == (1, {"private address": 2}, [])
    assert harvest(rows)["added"] == 2


def test_the_guard_holds_after_a_redirect(harvest, site, monkeypatch):
    monkeypatch.setattr(manners, "is_public", lambda address: address == "127.0.0.1")
    with web.serving({"/secret": jpeg()}, "127.0.0.2") as inner:
        site.pages["/out"] = lambda handler: handler.reply(302, Location=f"{inner.url}/secret")
        result = harvest([*fill(site, 1), (f"{site.url}/out", "red")], private=False)
    assert (result["added"], result["failures"], inner.requests) == (1, {"private address": 1}, [])


def test_which_addresses_are_public():
    private = (
        "10.0.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 fe80::1 fd00::1 ::ffff:10.0.0.1"
    )
    assert not any(map(manners.is_public, [*private.split(), "64:ff9b::a00:1", "2002:a00:1::", "::a00:1"]))
    assert all(map(manners.is_public, ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"]))


def test_robots_tags_for_others_do_not_apply():
    assert not manners.opts_out(["googlebot: noindex, noai", "max-image-preview:large"])
    assert all(manners.opts_out([tag]) for tag in ("ratta: noimageai", "max-snippet: 5, noindex", "none"))


@pytest.mark.slow
def test_a_killed_harvest_resumes(harvest, site, siglip, tmp_path, stored):
    rows, held = fill(site, 150), dict(site.pages)
    site.pages |= {path: lambda handler: site.closing.wait() for path in list(held)[-3:]}
    harvest(rows, "--dry-run")
    assert (site.requests, (tmp_path / "index").exists()) == ([], False)
    index = Index.open(tmp_path / "index", create=True, model=siglip)
    script = "import ratta._cli, ratta._index.adding as a; a._COMMIT_SECONDS = 0; ratta._cli.main()"
    arguments = ["harvest", index.path, tmp_path / "list.tsv", "--classes", "red", "--allow-private"]
    with subprocess.Popen([sys.executable, "-c", script, *arguments]) as process:
        while len(index) < 20 and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    kept = len(index)
    site.pages |= held
    assert 20 <= kept < 150
    assert harvest(rows)["added"] == 150 - kept
    assert sorted(row["source"] for row in stored(index.path).values()) == sorted(url for url, _ in rows)


def read(path):
    return [
        (text, *block.cells(at)) for block in read_list(str(path)) for at, text in enumerate(block.captions)
    ]


@pytest.mark.parametrize(
    "titles", [("URL", "TEXT", "NSFW"), ("url", "caption", "punsafe"), ("url", "text", "nsfw_score_gantman")]
)
def test_parquet_lists_with_nulls_and_flags(tmp_path, titles):
    flags = ["UNLIKELY", "NSFW", None] if "NSFW" in titles else [0.1, 0.9, None]
    pq.write_table(pa.table([["a", "b", None], [None, "y", "z"], flags], titles), tmp_path / "list.parquet")
    assert read(tmp_path / "list.parquet") == [(None, "a", False), ("y", "b", True), ("z", "", False)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cc3m.tsv", '"red, open\thttp://a/1\nblue\thttp://a/2\n'),
        ("cc12m.tsv.gz", 'http://a/1\t"red, open\nhttp://a/2\tblue\n'),
        ("sheet.csv", '\ufeffURL;Caption\r\nhttp://a/1;"""red, open"\r\n\r\nhttp://a/2 ;blue\r\n'),
    ],
)
def test_text_lists(tmp_path, name, content):
    (tmp_path / name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(content.encode()))
    assert read(tmp_path / name) == [('"red, open', "http://a/1", False), ("blue", "http://a/2", False)]


def test_a_flag_that_cannot_be_read_counts_as_unsafe(tmp_path):
    flags = {
        "0,2": False,
        "UNLIKELY": False,
        "": False,
        "0.2x": True,
        "#N/A": True,
        "-1": True,
        "likely": True,
    }
    (tmp_path / "list.csv").write_text(
        "url;text;nsfw\n" + "".join(f"http://a/1;dog;{each}\n" for each in flags)
    )
    assert [unsafe for _, _, unsafe in read(tmp_path / "list.csv")] == list(flags.values())


def test_synonyms_and_unsafe_rows_in_a_dry_run(ratta, tmp_path):
    rows = [
        "url,text,punsafe",
        "http://a/1,Puppy!,0",
        "http://a/2,hotdog,0",
        "http://a/3,a dog,1",
        "http://a/4,Hound,",
    ]
    (tmp_path / "list.csv").write_text("\n".join(rows))
    (tmp_path / "synonyms.csv").write_text("class,synonyms\nDog,puppy;hound\n")
    command = [
        "harvest",
        tmp_path / "index",
        tmp_path / "list.csv",
        "--dry-run",
        "--synonyms",
        tmp_path / "synonyms.csv",
    ]
    out = ratta(*command, "--classes", "dog,cat").out
    assert re.search(r"dog +2\ncat +0\n.*flagged as unsafe +1", out, re.DOTALL)
    assert "not one of the classes" in ratta(*command, "--classes", "cat").err


@given(st.lists(st.none() | st.text("abAB .\t\n\0é", max_size=12), max_size=8))
def test_matching_agrees_with_a_regular_expression(captions):
    names = ["a", "ab", "a b", "bé"]
    patterns = [
        re.compile(rf"(?<!\w){name.replace(' ', chr(92) + 's+')}(?!\w)", re.IGNORECASE) for name in names
    ]
    found = ({at for at, each in enumerate(patterns) if each.search(text or "")} for text in captions)
    assert NameMatcher([[name] for name in names]).find(captions) == {r: f for r, f in enumerate(found) if f}


@pytest.mark.shared
def test_real_captions_and_images(ratta, shared, site, siglip, tmp_path, stored):
    folder = shared / "data" / "captioned"
    site.pages |= {f"/images/{path.name}": path.read_bytes() for path in (folder / "images").iterdir()}
    text = (folder / "captions.csv").read_text().replace("file,", "url,", 1)
    (tmp_path / "list.csv").write_text(text.replace("\nimages/", f"\n{site.url}/images/"))
    expected = re.findall(r"^images/(\S+?),.*\b(?:dog|girl)\b", text, re.IGNORECASE | re.MULTILINE)
    options = ["--classes", "dog,girl", "--allow-private", "--model", siglip]
    assert ratta("harvest", tmp_path / "index", tmp_path / "list.csv", *options).code == 0
    assert len(expected) > 50
    assert {os.path.basename(row["source"]) for row in stored(tmp_path / "index").values()} == set(expected)
