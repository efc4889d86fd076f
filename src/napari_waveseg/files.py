"""Writing a file whole or not at all, and one program at a time."""

import errno
import os
import platform
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

StrPath = str | os.PathLike[str]

_COMPUTER = f"{zlib.crc32(platform.node().encode(errors='replace')):08x}"
_SCRATCH = re.compile(r"\.(?P<computer>[\da-f]{8})-(?P<process>\d{1,9})-[\da-f]{8}\.partial")
_ABANDONED_AFTER_SECONDS = 24 * 3600
_PATIENCE_SECONDS = 30
_CROWDED, _CROWDED_PAUSE_SECONDS = 1000, 300
_next_clearing: dict[Path, float] = {}
"""For crowded folders, which would be slow to list at every write."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path of the same name, for a file or a folder. It becomes `path` once it is whole."""
    hidden = path.with_name(f".{_COMPUTER}-{os.getpid()}-{uuid.uuid4().hex[:8]}.partial")
    scratch = hidden / path.name
    _clear_abandoned(path.parent)
    try:
        hidden.mkdir()
        yield scratch
        for file in files_of(scratch):
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        if scratch.is_dir() and path.exists():
            path.rename(hidden / hidden.name)  # no system renames a folder over something else
        scratch.replace(path)
    except OSError as error:
        if error.filename is None or str(error.filename).startswith(str(hidden)):
            error.filename = str(path)
        raise
    finally:
        shutil.rmtree(hidden, ignore_errors=True)


def files_of(path: Path) -> list[Path]:
    """The file itself, or all those within a folder."""
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def legible(name: str) -> str:
    """A file's name as text. Archives from older systems bring names that are in no Unicode encoding."""
    return os.fsencode(name).decode(errors="replace")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other programs and threads out of their own such block. A killed one holds no lock."""
    import filelock  # slow to import

    try:
        with filelock.FileLock(folder / ".lock", _PATIENCE_SECONDS, poll_interval=0.005):
            yield
    except filelock.Timeout as error:
        raise TimeoutError(errno.ETIMEDOUT, "another program is writing to it", str(folder)) from error


def _clear_abandoned(folder: Path) -> None:
    """Removes what killed programs were writing. Only its age tells of another computer's."""
    if time.monotonic() < _next_clearing.get(folder, 0):
        return
    with suppress(OSError):
        if len(names := os.listdir(folder)) > _CROWDED:  # noqa: PTH208
            _next_clearing[folder] = time.monotonic() + _CROWDED_PAUSE_SECONDS
        for name in filter(None, map(_SCRATCH.fullmatch, names)):
            hidden = folder / name.string
            is_old = time.time() - hidden.stat().st_mtime > _ABANDONED_AFTER_SECONDS
            if is_old or (name["computer"] == _COMPUTER and not _is_running(int(name["process"]))):
                shutil.rmtree(hidden, ignore_errors=True)


def _is_running(process: int) -> bool:
    import psutil  # seldom needed

    return psutil.pid_exists(process)
