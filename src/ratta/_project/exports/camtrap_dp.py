"""A Camtrap DP: the media and an observation for each label, with what is known of the deployments."""

import csv
import hashlib
import json
import mimetypes
import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from ratta._base.errors import UsageError
from ratta._base.files import replace_on_success
from ratta._base.parts import split_name
from ratta._base.text import quoted
from ratta._base.version import VERSION
from ratta._base.work import counted, log
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.classes.reader import name_key
from ratta._inputs.files.urls import is_url
from ratta._inputs.images.video import is_video
from ratta._inputs.labels.camtrap_dp import DESCRIPTOR, TYPE_WORDS, Package, parse_time, rows_of
from ratta._inputs.labels.entries import ID_KEY, STAMP
from ratta._inputs.labels.field_tables import first_known
from ratta._inputs.tables.csv_files import legible, unguarded
from ratta._outputs.records import csv_cell
from ratta._project.answers import MODEL, PERSON
from ratta._project.exports.export import Export, SitedAnswer, check_folder, classes_of, file_of

Row = dict[str, Any]

_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
_COLUMNS = {
    "deployments": """deploymentID locationID locationName latitude longitude coordinateUncertainty
        deploymentStart deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight cameraDepth
        cameraTilt cameraHeading detectionDistance timestampIssues baitUse featureType habitat
        deploymentGroups deploymentTags deploymentComments""",
    "media": """mediaID deploymentID captureMethod timestamp filePath filePublic fileName fileMediatype
        exifData favorite mediaComments""",
    "observations": """observationID deploymentID mediaID eventID eventStart eventEnd observationLevel
        observationType cameraSetupType scientificName count lifeStage sex behavior individualID
        individualPositionRadius individualPositionAngle individualSpeed bboxX bboxY bboxWidth bboxHeight
        classificationMethod classifiedBy classificationTimestamp classificationProbability observationTags
        observationComments""",
}
_KEPT_KEYS = (
    "title",
    "contributors",
    "description",
    "keywords",
    "licenses",
    "project",
    "coordinatePrecision",
)
"""What an earlier descriptor says of the survey, and not of its own tables."""
_LEAST_CLAIMS = {
    "samplingDesign": "opportunistic",
    "captureMethod": ["activityDetection"],
    "individualAnimals": False,
}
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?")
_ID_DIGITS = 16
_FOLDERS_SEARCHED = 3


def to_camtrap_dp(export: Export) -> None:
    output = export.output
    check_folder(output)
    paths = {name: output / f"{name}.csv" for name in _COLUMNS}
    export.check_files(*paths.values(), output / DESCRIPTOR)
    earlier = Package(output)
    is_ours = "ratta" in json.dumps(earlier.descriptor.get("sources"))
    if paths["observations"].exists() and not is_ours:
        raise UsageError(f"{output} holds a data package that ratta did not write; name a new folder")
    packages = [*_survey_package(export), earlier]
    survey = _Survey(export, packages)
    with ExitStack() as files:
        write = {name: _writer(files, path, _COLUMNS[name].split()) for name, path in paths.items()}
        for answers in export.answers_by_file():
            medium = survey.medium(answers[0])
            write["media"](medium)
            for number, observation in enumerate(survey.observations(answers, medium), 1):
                write["observations"](observation | {"observationID": f"{medium['mediaID']}_{number}"})
        for deployment in survey.deployments.values():
            write["deployments"](deployment)
        described = {key: value for each in packages for key, value in each.descriptor.items()}
        descriptor = files.enter_context(replace_on_success(output / DESCRIPTOR))
        json.dump(survey.descriptor(described), descriptor, indent=2)
    survey.say_what_is_missing(paths["deployments"], "project" in described)


def _survey_package(export: Export) -> list[Package]:
    """Find the package that the images came in, if they did."""
    folders = [export.archive, *export.archive.parents][:_FOLDERS_SEARCHED] if export.archive else []
    others = (each for each in folders if each.resolve() != export.output.resolve())
    return [Package(each) for each in others if (each / "deployments.csv").is_file()][:1]


def _writer(files: ExitStack, path: Path, columns: Sequence[str]) -> Callable[[Row], object]:
    rows = csv.writer(files.enter_context(replace_on_success(path)))
    rows.writerow(columns)
    return lambda row: rows.writerow(_cell(row.get(name)) for name in columns)


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, str):
        return value if _NEGATIVE.fullmatch(value) else csv_cell(legible(value))
    return csv_cell(value)


def _stored_rows(package: Package, resource: str) -> Iterator[Row]:
    if package.path_of(resource).is_file():
        for _, row in rows_of(package.table(resource)):
            yield {name: unguarded(row[name.lower()]) for name in _COLUMNS[resource].split()}


class _Survey:
    """Makes the rows of media and observations, and gathers the deployments and taxa that they name."""

    def __init__(self, export: Export, packages: Sequence[Package]) -> None:
        """The rows of `packages` are kept. The last is the output itself, whose media are written anew."""
        self._export = export
        self._known = {
            row["deploymentID"]: row for each in packages for row in _stored_rows(each, "deployments")
        }
        self._media = {
            os.path.normpath(os.path.join(str(each.folder), row["filePath"])): row
            for each in packages[:-1]
            for row in _stored_rows(each, "media")
        }
        self._kind_of = cache(self._observation_type)
        self._taxa: set[str] = set()
        self._guessed_times = 0
        self.deployments: dict[str, Row] = {}

    def medium(self, answer: SitedAnswer) -> Row:
        file = split_name(answer.image)[0]
        path = self._export.relative(file)
        site, taken, _ = answer.facts
        medium = self._media.get(file) or {
            "mediaID": hashlib.sha256(os.fsencode(path)).hexdigest()[:_ID_DIGITS],
            "deploymentID": site or "unknown",
            "filePath": path,
            "filePublic": "true" if is_url(path) else "false",
            "fileName": os.path.basename(path),
            "fileMediatype": _media_type(file),
        }
        key = medium["deploymentID"]
        if key not in self.deployments:
            deployment = self._known.get(key) or {"deploymentID": key, "locationName": key}
            self.deployments[key] = deployment if deployment.get("latitude") else deployment | _position(file)
        time = self._time(parse_time(medium.get("timestamp", "")) or taken, file, self.deployments[key])
        return medium | {"timestamp": time}

    def observations(self, answers: Sequence[SitedAnswer], medium: Row) -> Iterator[Row]:
        for answer in answers:
            is_models = answer.by == MODEL
            for name in classes_of(answer) or [NO_LABEL]:
                kind, species = self._kind_of(name)
                self._taxa.add(species)
                yield {
                    "deploymentID": medium["deploymentID"],
                    "mediaID": medium["mediaID"],
                    "eventID": answer.facts.burst,
                    "eventStart": medium["timestamp"],
                    "eventEnd": medium["timestamp"],
                    "observationLevel": "media",
                    "observationType": kind,
                    "scientificName": species,
                    "classificationMethod": "human" if answer.by == PERSON else "machine",
                    "classifiedBy": f"ratta {VERSION}" if is_models else None,
                    "classificationProbability": min(answer.score, 1.0) if is_models else None,
                    "observationTags": f"{ID_KEY}:{answer.id} | {STAMP}:{self._export.stamp(answer)}",
                    "observationComments": split_name(answer.image)[1].fragment,
                }

    def descriptor(self, earlier: Row) -> Row:
        title = self._export.ledger.file.path.stem
        project = earlier.get("project")
        days = [
            each[end].date()
            for each in self.deployments.values()
            for end in ("deploymentStart", "deploymentEnd")
        ]
        taxa = {
            each.get("scientificName"): each
            for each in earlier.get("taxonomic") or ()
            if isinstance(each, dict)
        }
        resources = [
            {"name": name, "path": f"{name}.csv", "profile": "tabular-data-resource", "format": "csv"}
            | {
                "mediatype": "text/csv",
                "encoding": "utf-8",
                "schema": f"{_STANDARD}/{name}-table-schema.json",
            }
            for name in _COLUMNS
        ]
        return {
            "resources": resources,
            "profile": f"{_STANDARD}/camtrap-dp-profile.json",
            "created": _cell(datetime.now(UTC)),
            "contributors": [{"title": self._export.ledger.changes()[0].who, "role": "contributor"}],
            **{key: earlier[key] for key in _KEPT_KEYS if key in earlier},
            "sources": [{"title": "ratta", "version": VERSION}],
            "project": (project if isinstance(project, dict) else {"title": title, **_LEAST_CLAIMS})
            | {"observationLevel": ["media"]},
            "spatial": {
                "type": "MultiPoint",
                "coordinates": list(filter(None, map(_point, self.deployments.values()))),
            },
            "temporal": {"start": str(min(days)), "end": str(max(days))} if days else {},
            "taxonomic": [taxa.get(name, {"scientificName": name}) for name in sorted(self._taxa - {""})],
        }

    def say_what_is_missing(self, deployments: Path, is_described: bool) -> None:
        if unplaced := [key for key, each in self.deployments.items() if not _point(each)]:
            log.warning(
                "The package is not valid until %s has the latitude and longitude of %s, such as %s. "
                "Fill them in and export again: what you put there is kept.",
                deployments,
                counted(len(unplaced), "deployment"),
                quoted(unplaced[0]),
            )
        if self._guessed_times:
            log.warning(
                "%s no capture time or no time zone, so timestampIssues is set. A deployment's photos "
                "take the zone of its deploymentStart.",
                counted(self._guessed_times, "photo has", "photos have"),
            )
        if not is_described:
            log.warning("In %s, check the contributors, samplingDesign and captureMethod.", DESCRIPTOR)

    def _time(self, taken: datetime | None, file: str, deployment: Row) -> datetime:
        """Return a photo's time with a zone, and stretch its deployment to cover it."""
        ends = [_as_time(deployment.get(end)) for end in ("deploymentStart", "deploymentEnd")]
        stated = _as_time(self._known.get(deployment["deploymentID"], {}).get("deploymentStart"))
        zone = stated.tzinfo if stated else None
        if taken is None or not (taken.tzinfo or zone):
            self._guessed_times += 1
            deployment["timestampIssues"] = "true"
        if taken is None:
            is_here = os.path.exists(file_of(file))
            taken = (
                datetime.fromtimestamp(os.path.getmtime(file_of(file)), UTC) if is_here else datetime.now(UTC)
            )
        time = taken if taken.tzinfo else taken.replace(tzinfo=zone or UTC)
        times = [time, *(each for each in ends if each)]
        deployment |= {"deploymentStart": min(times), "deploymentEnd": max(times)}
        return time

    def _observation_type(self, name: str) -> tuple[str, str]:
        """Return a class's type, with its name wherever the type alone would not lead back to the class."""
        classes = self._export.class_names
        for kind, words in TYPE_WORDS.items():
            if name_key(name) in map(name_key, words):
                return kind, "" if name_key(first_known(words, classes)) == name_key(name) else name
        return ("unknown", "") if name == NO_LABEL else ("animal", name)


def _as_time(value: datetime | str | None) -> datetime | None:
    time = parse_time(value) if isinstance(value, str) else value
    return time if time and time.tzinfo else None


def _point(deployment: Row) -> list[float] | None:
    with suppress(KeyError, ValueError):
        return [float(deployment["longitude"]), float(deployment["latitude"])]
    return None


def _media_type(file: str) -> str:
    guessed = mimetypes.guess_type(file)[0] or ""
    kind = "video" if is_video(file) else "image"
    return guessed if guessed.startswith(kind) else f"{kind}/{Path(file).suffix[1:].lower()}"


def _position(file: str) -> Row:
    """Return the latitude and longitude in a photo's EXIF, if it has them."""
    # Pillow's parsers raise many kinds of error, and do not know RAW files or video.
    with suppress(Exception), warnings.catch_warnings(action="ignore"), Image.open(file) as image:
        tags = image.getexif().get_ifd(ExifTags.IFD.GPSInfo)

        def degrees(tag: int) -> float:
            value = sum(float(each) / 60**place for place, each in enumerate(tags[tag]))
            return -value if tags[tag - 1] in ("S", "W") else value

        latitude, longitude = degrees(ExifTags.GPS.GPSLatitude), degrees(ExifTags.GPS.GPSLongitude)
        if (
            abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)
        ):  # A camera with no fix writes zeros.
            return {"latitude": latitude, "longitude": longitude}
    return {}
