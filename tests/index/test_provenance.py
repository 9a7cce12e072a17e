"""Sites, times and bursts."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from retagging import retag

from ratta import UsageError
from ratta._core.bursts import MOST_IN_A_BURST, burst_numbers
from ratta._index.provenance import Provenance
from ratta._index.view import open_view


def of(*sources, seconds=None, gap=None):
    taken = None if seconds is None else np.array(seconds, "datetime64[s]").astype("datetime64[ms]")
    return Provenance(pa.array([each.encode() for each in sources], pa.binary()), taken, gap=gap)


def sites(provenance):
    return [provenance.sites.names[at] for at in provenance.sites.numbers]


@given(st.lists(st.tuples(st.integers(0, 2), st.one_of(st.integers(0, 60), st.just(np.nan))), max_size=19))
def test_two_photos_share_a_burst_if_no_pause_parts_them(photos):
    cameras, seconds = np.array(photos, float).reshape(-1, 2).T
    numbers = burst_numbers(cameras, seconds, gap=5)
    for first, second in zip(*np.triu_indices(len(photos), 1), strict=True):
        low, high = np.sort(seconds[[first, second]])
        between = np.sort(seconds[(cameras == cameras[first]) & (seconds >= low) & (seconds <= high)])
        is_joined = cameras[first] == cameras[second] and low <= high and np.diff(between).max() <= 5
        assert (numbers[first] == numbers[second]) == is_joined


def test_a_camera_that_never_pauses_gives_many_bursts():
    sizes = np.bincount(burst_numbers(np.zeros(50), np.arange(50.0)))
    assert sizes.tolist() == [MOST_IN_A_BURST, MOST_IN_A_BURST, 10]


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        (["/t/north/a.jpg", "/t/north 2/May/a.jpg", "/t/a.jpg"], ["north", "north 2/May", "t"]),
        (["/t/north/a.jpg"], ["north"]),
        (["/t/n/DCIM/100RECNX/a.jpg", "/t/n/DCIM/101RECNX/a.jpg", "/t/s/a.mp4#t=1"], ["n", "n", "s"]),
        ([], []),
    ],
)
def test_the_site_is_the_folder(sources, expected):
    assert sites(of(*sources)) == expected


def test_frames_form_bursts_and_tiles_do_not():
    names = ("/a.mp4#t=0", "/a.mp4#t=1.5", "/b.mp4#t=0", "/c.jpg#xywh=0,0,8,8", "/c.jpg#xywh=8,0,8,8")
    bursts = of(*names, seconds=[0] * 5, gap=10).bursts
    assert (bursts[0] == bursts[1], len(set(bursts))) == (True, 4)


@pytest.mark.parametrize(("steps", "expected"), [((1, 1, 600), True), ((600,), False), ((1,), False)])
def test_bursts_are_noticed(steps, expected):
    seconds = np.cumsum(np.resize(steps, 60))
    assert of(*(f"/n/{at}.jpg" for at in range(60)), seconds=seconds).seems_to_hold_bursts == expected


@pytest.mark.parametrize("most_in_memory", [0, 100])
def test_times_and_bursts_follow_a_corrected_clock(make, folder, most_in_memory, monkeypatch):
    monkeypatch.setattr("ratta._index.view.MOST_IN_MEMORY", most_in_memory)
    for second, name in enumerate(("n/0.jpg", "n/1.jpg", "s/2.jpg")):
        retag(folder / name, taken=f"2025:05:02 12:10:0{second}")
    index = make(folder, bursts=True)
    view = open_view(index.store)
    assert [view.provenance().facts(row) for row in (1, 2, 3)] == [
        ("n", datetime(2025, 5, 2, 12, 10, 1), "n/0.jpg"),
        ("s", datetime(2025, 5, 2, 12, 10, 2), "s/2.jpg"),
        ("s", None, "s/3.jpg"),
    ]
    retag(folder / "n/1.jpg", taken="2025:05:02 13:10:01")
    index.add(folder)
    assert view.provenance().facts(1) == ("n", datetime(2025, 5, 2, 13, 10, 1), "n/1.jpg")
    index.group_bursts(False)
    assert view.provenance().facts(1, str(folder / "backup/1.jpg"))[::2] == ("backup", None)


@pytest.mark.parametrize(
    ("table", "by"),
    [
        ("File,RelativePath,Station\n0.jpg,n,Ridge\n2.jpg,s,=Ford\n0.jpg,s,Elsewhere\n", None),
        ("image;station\nD:\\traps\\n\\0.jpg;Ridge\n3.jpg;'=Ford\nx.jpg;Elsewhere\n", None),
        ("Camera,Station\nn,Ridge\ns,=Ford\nw,Elsewhere\n", "camera"),
    ],
)
def test_a_table_gives_the_sites(make, folder, tmp_path, table, by):
    index = make(folder)
    (tmp_path / "sites.csv").write_text(table)
    result = index.join(tmp_path / "sites.csv", site="Station", by=by)
    assert (result.sites, result.unmatched) == (2, 1)
    retag(folder / "n/0.jpg")
    index.add(folder)
    assert sites(open_view(index.store).provenance()) == ["Ridge", "Ridge", "=Ford", "=Ford"]


def test_sites_that_differ_only_in_their_spaces_are_one(make, folder, tmp_path):
    index = make(folder)
    (tmp_path / "sites.csv").write_text("Folder,Station\nn,Old ford\ns,Old\u00a0 ford\n", encoding="utf-8")
    assert index.join(tmp_path / "sites.csv", site="Station").sites == 1
    assert set(sites(open_view(index.store).provenance())) == {"Old ford"}


def test_a_table_that_is_unclear_stores_nothing(make, folder, tmp_path):
    (folder / "s/2.jpg").rename(folder / "s/0.jpg")
    index = make(folder)
    for table, message in (
        ("file,site\n1.jpg,Ridge\n0.jpg,Ridge\n", "row 3: 0.jpg is ambiguous"),
        ("file,site\n1.jpg,Ridge\nn/1.jpg,Ford\n", "row 2 gave it 'Ridge'"),
        ("file,site\nx.jpg,Ridge\n", "no row of the table"),
        ("file,place\n1.jpg,Ridge\n", "no column 'site'"),
    ):
        (tmp_path / "sites.csv").write_text(table)
        with pytest.raises(UsageError, match=message):
            index.join(tmp_path / "sites.csv", site="site")
    assert sites(open_view(index.store).provenance()) == ["n", "n", "s", "s"]
