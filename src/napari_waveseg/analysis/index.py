"""What the user's data folder notes of where things lie. All works without it."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from napari_waveseg.files import StrPath
from napari_waveseg.home import home, write_entry


def remember(folder: Path, fingerprint: str) -> None:
    """So that the slide finds this analysis after it has moved."""
    _note(_entry(f"index/{fingerprint}", place := str(folder.resolve())), place)


def remembered(fingerprint: str) -> list[Path]:
    with suppress(OSError):
        entries = sorted(home("index", fingerprint).glob("[!.]*"))
        places = {entry: os.fsdecode(entry.read_bytes()) for entry in entries}
        return [Path(place) for entry, place in places.items() if entry.name == _entry("", place).name]
    return []


def remember_share(path: StrPath) -> None:
    """The user has opened a file there, so analyses may lead there too."""
    if share := _share_of(path):
        _note(_entry("shares", share), share)


def trusted(paths: Iterable[str], folder: Path) -> list[Path]:
    """Of the paths that the analysis names, those that may be looked at.

    Windows connects to any computer that a path names, and someone else's analysis may name any.
    """
    return [
        Path(path)
        for path in filter(None, paths)
        if (share := _share_of(path)) in ("", _share_of(folder)) or _entry("shares", share).exists()
    ]


def _share_of(path: StrPath) -> str:
    windows = PureWindowsPath(path)
    is_remote = windows.drive.startswith("\\\\") or windows.parts[1:2] == ("??",)
    return (windows.drive or str(windows.parent)).lower() if is_remote else ""


def _entry(shelf: str, text: str) -> Path:
    return home() / shelf / hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _note(entry: Path, text: str) -> None:
    with suppress(OSError):
        if not entry.exists():
            write_entry(entry, text)
