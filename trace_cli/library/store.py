"""Reading and changing a library, one transaction at a time."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trace_cli.errors import TraceError
from trace_cli.library import database
from trace_cli.library.contents import Contents, Reference, StoredCalibration, StoredClip
from trace_cli.library.database import LibraryError

CACHE_LOCK_SECONDS = 1.0
_RESET = "Run `tracecli calibrate --reset`, and calibrate again."


class Store:
    """The tables, inside one transaction. A `model` is a model's digest."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def contents(self) -> Contents:
        sources = self.db.execute("SELECT name, human, architecture, dataset FROM sources ORDER BY name")
        clips = self.db.execute(
            """SELECT sha256, source, file, seconds, EXISTS (SELECT 1 FROM windows WHERE clip = sha256)
            FROM clips JOIN sources ON source = name ORDER BY sha256"""
        )
        calibrations = self.db.execute(
            "SELECT model, scorer, targets, dev_sha256 FROM calibrations ORDER BY rowid"
        )
        return Contents(
            {name: Reference(name, bool(human), *labels) for name, human, *labels in sources},
            {row[0]: StoredClip(row[0], row[1], row[2], row[3], bool(row[4])) for row in clips},
            [StoredCalibration(*row) for row in calibrations],
        )

    def windows(self, clip: str) -> list[bytes]:
        rows = self.db.execute("SELECT samples FROM windows WHERE clip = ? ORDER BY position", [clip])
        return [samples for (samples,) in rows]

    def profiled(self, model: str) -> set[str]:
        return {clip for (clip,) in self.db.execute("SELECT clip FROM profiles WHERE model = ?", [model])}

    def unprofiled(self, model: str) -> list[str]:
        """Clips that have audio, and no profile for this model."""
        query = "SELECT clip FROM windows EXCEPT SELECT clip FROM profiles WHERE model = ?"
        return [clip for (clip,) in self.db.execute(query, [model])]

    def profiles(self, clip: str) -> dict[str, bytes]:
        """By model."""
        return dict(self.db.execute("SELECT model, vector FROM profiles WHERE clip = ?", [clip]))

    def prototype(self, source: str, model: str, clips_digest: str) -> bytes | None:
        query = "SELECT clips_digest, CAST(vector AS BLOB) FROM prototypes WHERE source = ? AND model = ?"
        return self._cached(query, clips_digest, source, model)

    def thresholds(self, model: str, scorer: str, digest: str) -> bytes | None:
        query = "SELECT digest, CAST(value AS BLOB) FROM thresholds WHERE model = ? AND scorer = ?"
        return self._cached(query, digest, model, scorer)

    def dev(self, model: str, scorer: str) -> tuple[bytes | None, str | None]:
        """With the digest that it had when stored."""
        query = "SELECT CAST(dev AS BLOB), dev_sha256 FROM calibrations WHERE model = ? AND scorer = ?"
        return self.db.execute(query, [model, scorer]).fetchone() or (None, None)

    def add_source(self, reference: Reference) -> None:
        """A label that is given replaces the stored one."""
        reference.check()
        human = self._one("SELECT human FROM sources WHERE name = ?", reference.name)
        if human is not None and bool(human) != reference.human:
            raise TraceError(
                f"{reference.name} is enrolled as {'human' if human else 'synthetic'}, and cannot be both. "
                "Use another --name, or remove it with `tracecli sources remove`."
            )
        self.db.execute(
            """INSERT INTO sources VALUES (:name, :human, :architecture, :dataset) ON CONFLICT DO UPDATE SET
            architecture = coalesce(:architecture, architecture), dataset = coalesce(:dataset, dataset)""",
            vars(reference),
        )

    def add_clip(self, clip: StoredClip, windows: Sequence[bytes], profiles: Mapping[str, bytes]) -> bool:
        """Whether it is new. A clip that is there gains only the audio and profiles that it lacks."""
        owner = self._one("SELECT source FROM clips WHERE sha256 = ?", clip.sha256)
        if owner not in (None, clip.source):
            raise TraceError(
                f"{clip.file} is already enrolled as {owner}, and a clip has one source. "
                "Leave it out, or remove it first with `tracecli sources remove NAME --clip FILE`."
            )
        self.db.execute("INSERT OR IGNORE INTO clips VALUES (:sha256, :source, :file, :seconds)", vars(clip))
        if not self._one("SELECT 1 FROM windows WHERE clip = ?", clip.sha256):
            rows = [(clip.sha256, position, samples) for position, samples in enumerate(windows)]
            self.db.executemany("INSERT INTO windows VALUES (?, ?, ?)", rows)
        vectors = [(clip.sha256, model, vector) for model, vector in profiles.items()]
        self.db.executemany("INSERT OR IGNORE INTO profiles VALUES (?, ?, ?)", vectors)
        return owner is None

    def remove_source(self, name: str) -> None:
        self.db.execute("DELETE FROM sources WHERE name = ?", [name])

    def remove_clips(self, source: str, clips: Iterable[str]) -> None:
        """With all that was derived from them, and with their source if it has no other."""
        self.db.executemany("DELETE FROM clips WHERE source = ? AND sha256 = ?", [(source, c) for c in clips])
        self.db.execute("DELETE FROM prototypes WHERE source = ?", [source])
        self.db.execute("DELETE FROM sources WHERE name NOT IN (SELECT source FROM clips)")

    def put_profile(self, clip: str, model: str, vector: bytes) -> None:
        self.db.execute("REPLACE INTO profiles VALUES (?, ?, ?)", [clip, model, vector])

    def put_prototype(self, source: str, model: str, clips_digest: str, vector: bytes) -> None:
        seal = _seal(clips_digest, vector)
        self.db.execute("REPLACE INTO prototypes VALUES (?, ?, ?, ?)", [source, model, seal, vector])

    def put_thresholds(self, model: str, scorer: str, digest: str, value: str) -> None:
        seal = _seal(digest, value.encode())
        self.db.execute("REPLACE INTO thresholds VALUES (?, ?, ?, ?)", [model, scorer, seal, value])

    def put_calibration(self, model: str, scorer: str, targets: str, dev: bytes | None) -> None:
        """It becomes the model's latest."""
        self.db.execute(
            "REPLACE INTO calibrations VALUES (?, ?, ?, ?, ?)",
            [model, scorer, targets, _dev_digest(dev), dev],
        )

    def remove_calibrations(self, model: str, scorer: str | None = None) -> int:
        query = "DELETE FROM calibrations WHERE model = ? AND scorer = coalesce(?, scorer)"
        return self.db.execute(query, [model, scorer]).rowcount

    def _one(self, query: str, *values: str) -> Any:
        row = self.db.execute(query, values).fetchone()
        return row[0] if row else None

    def _cached(self, query: str, digest: str, *values: str) -> bytes | None:
        """None if the value was derived from something else, or has been damaged since."""
        row = self.db.execute(query, values).fetchone()
        return row[1] if row and row[0] == _seal(digest, row[1]) else None


def _seal(digest: str, value: bytes) -> str:
    return hashlib.sha256(digest.encode() + value).hexdigest()


def _dev_digest(dev: bytes | None) -> str | None:
    return hashlib.sha256(dev).hexdigest() if dev else None


class Library:
    """A library's file. Nothing is created until something is added, and no lock outlives a `with`."""

    def __init__(self, file: Path) -> None:
        self.file = file

    @staticmethod
    def at(folder: Path | str | None = None) -> Library:
        return Library(database.library_file(folder))

    def contents(self) -> Contents:
        with self.reading() as store:
            return store.contents()

    def targets(self, calibration: StoredCalibration) -> dict[str, Any]:
        with suppress(AttributeError, TypeError, ValueError):
            targets = json.loads(calibration.targets)
            if all(isinstance(rate, str) or 0 < rate < 1 for rate in targets.values()):
                return targets
        raise self.damaged("a calibration", _RESET)

    def dev(self, model: str, scorer: str) -> bytes | None:
        """The scores of the user's own dev clips, if the calibration has any."""
        with self.reading() as store:
            dev, digest = store.dev(model, scorer)
        if digest != _dev_digest(dev):
            raise self.damaged("the scores of your dev clips", _RESET)
        return dev

    def damaged(self, part: str, remedy: str) -> LibraryError:
        return LibraryError(f"The library {self.file} is damaged at {part}. {remedy}")

    @contextmanager
    def reading(self) -> Iterator[Store]:
        with database.transaction(self.file) as db:
            yield Store(db)

    @contextmanager
    def writing(self, create: bool = True) -> Iterator[Store]:
        if create:
            database.create(self.file)
        with database.transaction(self.file, write=True) as db:
            yield Store(db)

    def cache(self, save: Callable[[Store], None]) -> bool:
        """Keep derived values if that can be done now: a busy or read-only library must still scan."""
        try:
            with database.transaction(self.file, write=True, wait=CACHE_LOCK_SECONDS) as db:
                save(Store(db))
        except LibraryError:
            return False
        return True
