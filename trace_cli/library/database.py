"""The SQLite file of a library: its place, format, permissions and transactions."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from trace_cli.errors import TraceError

FILE_NAME = "library.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"trac")
LOCK_SECONDS = 60.0

# Samples and vectors are little-endian float32. `prototypes` and `thresholds` are caches,
# whose digests cover both what a value was derived from and the value itself.
TABLES = {
    "sources": "name TEXT PRIMARY KEY, human INTEGER NOT NULL, architecture TEXT, dataset TEXT",
    "clips": """sha256 TEXT PRIMARY KEY, source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE,
        file TEXT NOT NULL, seconds REAL NOT NULL""",
    "windows": """clip TEXT NOT NULL REFERENCES clips ON DELETE CASCADE, position INTEGER NOT NULL,
        samples BLOB NOT NULL, PRIMARY KEY (clip, position)""",
    "profiles": """clip TEXT NOT NULL REFERENCES clips ON DELETE CASCADE, model TEXT NOT NULL,
        vector BLOB NOT NULL, PRIMARY KEY (clip, model)""",
    "prototypes": """source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE, model TEXT NOT NULL,
        clips_digest TEXT NOT NULL, vector BLOB NOT NULL, PRIMARY KEY (source, model)""",
    "calibrations": """model TEXT NOT NULL, scorer TEXT NOT NULL, targets TEXT NOT NULL, dev_sha256 TEXT,
        dev BLOB, PRIMARY KEY (model, scorer)""",
    "thresholds": """model TEXT NOT NULL, scorer TEXT NOT NULL, digest TEXT NOT NULL, value TEXT NOT NULL,
        PRIMARY KEY (model, scorer)""",
}


class LibraryError(TraceError):
    """The library could not be read or written. It is as it was."""


def library_file(folder: Path | str | None = None) -> Path:
    """In `folder`, else in $TRACECLI_LIBRARY, else in the user's data folder."""
    if chosen := folder or os.environ.get("TRACECLI_LIBRARY"):
        if Path(chosen).is_file():
            raise LibraryError(f"{chosen} is a file. A library is the folder that holds {FILE_NAME}.")
        return Path(chosen).absolute() / FILE_NAME
    from platformdirs import user_data_path

    return user_data_path("tracecli", appauthor=False) / FILE_NAME


def create(file: Path) -> None:
    """Make an empty library that only its owner can read, unless there is one."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        file.touch(mode=0o600)
    with _connected(file, LOCK_SECONDS) as db:
        if not _is_formatted(db, file):
            db.execute("PRAGMA auto_vacuum = FULL")
            db.execute("BEGIN IMMEDIATE")
            if not _is_formatted(db, file):  # another process may have won the lock
                file.chmod(0o600)
                _format(db)
            db.execute("COMMIT")


@contextmanager
def transaction(file: Path, write: bool = False, wait: float = LOCK_SECONDS) -> Iterator[sqlite3.Connection]:
    """One consistent view, whose changes are kept whole or not at all. A missing library reads as empty."""
    if file.exists():
        with _connected(file, wait) as db:
            if _is_formatted(db, file):
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
                db.execute("COMMIT")
                return
    with _connected(None, wait) as db:
        _format(db)
        yield db


@contextmanager
def _connected(file: Path | None, wait: float) -> Iterator[sqlite3.Connection]:
    # Readers too ask for "rw", so that they can roll back what a killed writer left. SQLite falls back to
    # read-only. There is no write-ahead log, which would need a writable folder and keep erased pages.
    uri = f"{_uri(file)}?mode=rw" if file else ":memory:"
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=wait, isolation_level=None)) as db:
            for pragma in ("foreign_keys = ON", "secure_delete = ON", "trusted_schema = OFF"):
                db.execute(f"PRAGMA {pragma}")
            yield db
    except sqlite3.Error as error:
        busy = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
        remedy = (
            "Try again when the other command ends." if busy else "Check that file, or use another --library."
        )
        raise LibraryError(f"Cannot use the library {file}: {error}. {remedy}") from error


def _uri(file: Path) -> str:
    """SQLite refuses a host in a URI, so the server of a UNC path goes into the URI's path."""
    rest = file.absolute().as_uri().removeprefix("file://")
    return f"file://{rest}" if rest.startswith("/") else f"file:////{rest}"


def _is_formatted(db: sqlite3.Connection, file: Path) -> bool:
    application, version, entries, tables = db.execute(
        """SELECT (SELECT * FROM pragma_application_id), (SELECT * FROM pragma_user_version), count(*),
        count(*) FILTER (WHERE type IN ('table', 'index')) FROM sqlite_master"""
    ).fetchone()
    if not entries:
        return False
    if application != APPLICATION_ID or tables != entries:  # a view or a trigger would be someone else's code
        raise LibraryError(f"{file} is not a tracecli library.")
    if version != FORMAT_VERSION:
        raise LibraryError(
            f"{file} has format {version}, and this release reads {FORMAT_VERSION}. Upgrade tracecli."
        )
    return True


def _format(db: sqlite3.Connection) -> None:
    for name, columns in TABLES.items():
        db.execute(f"CREATE TABLE {name} ({columns})")
    db.execute("CREATE INDEX clips_by_source ON clips (source)")
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
