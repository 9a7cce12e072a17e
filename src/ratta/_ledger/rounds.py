"""The stored goal, the audit rounds and their draws, and what the model said of each question.

None of it is a change, so `undo` never takes back a draw: whoever has seen one could drop it for being hard.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from sqlite3 import Connection
from typing import Any, NamedTuple

import numpy as np

from ratta._ledger.changes import now, stamp
from ratta._ledger.state import AUDIT, Label, State, ids_in, label_with

_TABLES = (
    "goals (id INTEGER PRIMARY KEY, time TEXT NOT NULL, accuracy REAL, recall TEXT NOT NULL, level INTEGER)",
    """rounds (
        id INTEGER PRIMARY KEY,
        time TEXT NOT NULL,
        attempt INTEGER,
        goal INTEGER REFERENCES goals,
        scheme TEXT NOT NULL,
        sets TEXT NOT NULL,
        model TEXT NOT NULL,
        index_version TEXT NOT NULL,
        spread INTEGER NOT NULL,
        keys BLOB NOT NULL,
        rows BLOB NOT NULL,
        answers BLOB NOT NULL,
        scores BLOB NOT NULL
    )""",
    """exits (
        id INTEGER PRIMARY KEY,
        round INTEGER NOT NULL REFERENCES rounds,
        places BLOB NOT NULL,
        draws INTEGER NOT NULL
    )""",
    """questions (
        id INTEGER PRIMARY KEY,
        image TEXT UNIQUE NOT NULL,
        level INTEGER,
        answer TEXT NOT NULL,
        doubt REAL NOT NULL,
        is_random INTEGER NOT NULL,
        for_goal INTEGER NOT NULL
    )""",
)
_ARRAY_TYPES = ("<u8", "<i4", "<i4", "<f4")
"""Those of a population's keys, rows, answers and scores."""
_PLACE_TYPE = "<i4"


class Goal(NamedTuple):
    """Both kinds of figure are in percent."""

    accuracy: float | None
    recall: Mapping[int, float]
    """By the id of the class or group."""
    level: int | None = None
    """Of the tree, from 1 at the top. None means the leaves."""


class Scheme(NamedTuple):
    """What an answer meant when a round was frozen."""

    classes: list[int]
    """The id of each output's class."""
    levels: list[list[int]]
    """For each level above the leaves, the id of each class's node."""
    several: bool
    bursts: bool


@dataclass(frozen=True)
class Population:
    """What a round fixed at its first draw. The arrays are [population], in the round's secret order."""

    attempt: int | None
    """The attempt at a goal that the round is part of, counted from 0. A plain audit has none."""
    goal: Goal | None
    """The goal at that time."""
    scheme: Scheme
    sets: list[list[int]]
    """The outputs of each answer that has several. They are numbered on from the outputs."""
    model: str
    """A digest of all that the answers came from."""
    index_version: str
    spread: bool
    """Whether the order spreads itself over files."""
    keys: np.ndarray
    rows: np.ndarray
    """In that version of the index."""
    answers: np.ndarray
    """[levels, population]: at each level of the tree, and last at the leaves."""
    scores: np.ndarray
    """[levels, population]."""
    located: dict[int | None, Any] = field(default_factory=dict)
    """For a reader to keep where it found the population in the index, by level."""


class StoredRound(NamedTuple):
    id: int
    population: Population
    exits: np.ndarray
    is_draw: np.ndarray
    last_drawn: int
    """Orders rounds by their latest draw."""


class Asked(NamedTuple):
    image_id: str
    level: int | None
    answer: Label
    """The model's."""
    doubt: float
    is_random: bool
    for_goal: bool


@dataclass(frozen=True)
class Audits:
    """All of the above at one moment."""

    version: tuple[object, ...] = ()
    goal: Goal | None = None
    attempt: tuple[StoredRound, ...] = ()
    """The rounds of the latest attempt at a goal."""
    attempts: int = 0
    plain: StoredRound | None = None
    """The latest round that was not for a goal."""
    asked: tuple[Asked, ...] = ()
    people: tuple[str, ...] = ()
    """Those who have labelled."""

    @cached_property
    def rounds(self) -> tuple[StoredRound, ...]:
        return (*self.attempt, self.plain) if self.plain else self.attempt

    def teaching(self, state: State) -> Mapping[str, Label]:
        """Return the labels that teach. An audit for a goal does too, since its answers are frozen."""
        drawn = (each.image_id for each in self.asked if each.for_goal)
        return {**state.taught, **{key: state.audited[key] for key in drawn if key in state.audited}}


def create_tables(connection: Connection) -> None:
    for table in _TABLES:
        connection.execute(f"CREATE TABLE {table}")


def read_version(connection: Connection, state: State) -> tuple[object, ...]:
    """Questions are left out: they matter once they are answered, which is a change."""
    newest = [f"(SELECT max(id) FROM {table})" for table in ("goals", "rounds", "exits")]
    return (stamp(connection, state.revision), *connection.execute(f"SELECT {', '.join(newest)}").fetchone())


def read_audits(connection: Connection, state: State, known: Audits | None = None) -> Audits:
    """Return `known` itself if nothing has changed."""
    version = read_version(connection, state)
    if known and known.version == version:
        return known
    (attempt,) = connection.execute("SELECT max(attempt) FROM rounds").fetchone()
    (plain,) = connection.execute("SELECT max(id) FROM rounds WHERE attempt IS NULL").fetchone()
    of_attempt = connection.execute("SELECT id FROM rounds WHERE attempt = ? ORDER BY id", (attempt,))
    earlier = {each.id: each.population for each in known.rounds} if known else {}
    asked = connection.execute("SELECT * FROM questions ORDER BY id")
    people = connection.execute("SELECT DISTINCT who FROM changes WHERE id IN (SELECT change FROM labels)")
    return Audits(
        version=version,
        goal=_read_goal(connection, version[1]),
        attempt=tuple(_read_round(connection, each, earlier) for (each,) in of_attempt.fetchall()),
        attempts=0 if attempt is None else attempt + 1,
        plain=plain and _read_round(connection, plain, earlier),
        asked=tuple(
            Asked(key, level, label_with(json.loads(ids)), *rest) for _, key, level, ids, *rest in asked
        ),
        people=tuple(who for (who,) in people),
    )


def add_goal(connection: Connection, goal: Goal) -> None:
    """A goal that asks for nothing takes the last one away."""
    row = (now(), goal.accuracy, json.dumps(list(goal.recall.items())), goal.level)
    connection.execute("INSERT INTO goals VALUES (NULL, ?, ?, ?, ?)", row)


def add_round(connection: Connection, new: Population) -> int:
    arrays = (new.keys, new.rows, new.answers, new.scores)
    blobs = [array.astype(kind).tobytes() for array, kind in zip(arrays, _ARRAY_TYPES, strict=True)]
    texts = (json.dumps(new.scheme._asdict()), json.dumps(new.sets))
    added = connection.execute(
        "INSERT INTO rounds VALUES (NULL, ?, ?, (SELECT max(id) FROM goals), ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (now(), new.attempt, *texts, new.model, new.index_version, new.spread, *blobs),
    )
    return added.lastrowid or 0


def add_exits(connection: Connection, round_id: int, places: np.ndarray, draws: int) -> None:
    """The last `draws` of the places were drawn, and the others had been dealt with."""
    row = (round_id, places.astype(_PLACE_TYPE).tobytes(), draws)
    connection.execute("INSERT INTO exits (round, places, draws) VALUES (?, ?, ?)", row)


def add_asked(connection: Connection, asked: Iterable[Asked]) -> None:
    rows = [(key, level, json.dumps(ids_in(answer)), *rest) for key, level, answer, *rest in asked]
    connection.executemany("REPLACE INTO questions VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)


def hold(connection: Connection, image_ids: Iterable[str]) -> None:
    """Keep these images for the audit: their answers are hidden, and their labels will be audits."""
    rows = [(image_id, now()) for image_id in image_ids]
    connection.executemany("INSERT OR IGNORE INTO draws (image, time) VALUES (?, ?)", rows)


def release(connection: Connection, state: State) -> int:
    """Stop holding the draws that have no answer. They keep their places in their round."""
    connection.executemany(
        "DELETE FROM draws WHERE image = ?1 OR image IN (SELECT id FROM aliases WHERE image = ?1)",
        [(image_id,) for image_id in state.waiting],
    )
    return len(state.waiting)


def revision_before_draws(connection: Connection) -> int:
    """Return the last change that surely came before every draw. Times are only known to the second."""
    return connection.execute(
        """SELECT coalesce(max(id), 1) FROM changes
        WHERE time <= (SELECT min(time) FROM draws)
        AND id < (SELECT coalesce(min(change), 1e18) FROM labels WHERE purpose = ?)""",
        (AUDIT,),
    ).fetchone()[0]


def _read_goal(connection: Connection, goal_id: object) -> Goal | None:
    row = connection.execute("SELECT accuracy, recall, level FROM goals WHERE id = ?", (goal_id,)).fetchone()
    goal = row and Goal(row[0], dict(json.loads(row[1])), row[2])
    return goal if goal and (goal.accuracy or goal.recall) else None


def _read_round(connection: Connection, round_id: int, earlier: Mapping[int, Population]) -> StoredRound:
    batches = connection.execute(
        "SELECT id, places, draws FROM exits WHERE round = ? ORDER BY id", (round_id,)
    ).fetchall()
    exits, is_draw = [np.empty(0, np.int64)], [np.empty(0, bool)]
    for _, places, draws in batches:
        exits.append(np.frombuffer(places, _PLACE_TYPE))
        is_draw.append(np.arange(len(exits[-1]))[::-1] < draws)
    population = earlier.get(round_id)
    if population is None or not _is_stored(connection, round_id, population):
        population = _read_population(connection, round_id)
    last_drawn = batches[-1][0] if batches else 0
    return StoredRound(round_id, population, np.concatenate(exits), np.concatenate(is_draw), last_drawn)


def _is_stored(connection: Connection, round_id: int, population: Population) -> bool:
    """A backup that has taken the file's place may have gone on to another round of the same number."""
    found = connection.execute("SELECT attempt, model FROM rounds WHERE id = ?", (round_id,)).fetchone()
    return found == (population.attempt, population.model)


def _read_population(connection: Connection, round_id: int) -> Population:
    row = connection.execute("SELECT * FROM rounds WHERE id = ?", (round_id,)).fetchone()
    _, _, attempt, goal, scheme, sets, model, version, spread, *blobs = row
    keys, rows, answers, scores = map(np.frombuffer, blobs, _ARRAY_TYPES)
    scheme = Scheme(**json.loads(scheme))
    shape = (len(scheme.levels) + 1, len(rows))
    return Population(
        attempt=attempt,
        goal=_read_goal(connection, goal),
        scheme=scheme,
        sets=json.loads(sets),
        model=model,
        index_version=version,
        spread=bool(spread),
        keys=keys,
        rows=rows,
        answers=answers.reshape(shape),
        scores=scores.reshape(shape),
    )
