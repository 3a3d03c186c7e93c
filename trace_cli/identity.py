"""Telling whether two paths lead to one file or folder."""

import os
from collections.abc import Hashable
from pathlib import Path


def file_identity(path: Path) -> Hashable:
    """Some network drives number every file 0. There the resolved path has to serve."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))


def file_state(status: os.stat_result) -> tuple[int, ...]:
    """What changes when a file is written or replaced."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
