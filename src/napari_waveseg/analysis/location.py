"""Where a slide's analysis lies."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from napari_waveseg.analysis.record import RECORD, Record, read_record
from napari_waveseg.errors import AnalysisError
from napari_waveseg.files import replacing, write_text
from napari_waveseg.home import home
from napari_waveseg.slides.slide import Slide

SUFFIX = ".waveseg"


def is_analysis(path: Path) -> bool:
    return (path / RECORD).is_file()


def names_for(slide: Slide) -> tuple[str, str]:
    """The plain name for a slide's files, and the one to use when another slide has taken that."""
    return slide.stem, f"{slide.stem}-{slide.fingerprint[:8]}"


def folder_in(parent: Path, slide: Slide) -> Path:
    """The slide's analysis in `parent`, or the place for a new one."""
    folders = [parent / f"{name}{SUFFIX}" for name in names_for(slide)]
    for folder in folders:
        if is_analysis(folder) and read_record(folder).slide.fingerprint == slide.fingerprint:
            return folder
    for folder in folders:
        if not folder.exists() or (folder.is_dir() and not any(folder.glob("[!.]*"))):
            return folder
    raise AnalysisError(f"{folders[-1]} is in the way of the analysis of {slide.name}.")


def locate(slide: Slide, include_placed: bool = True) -> Path:
    """Beside the slide; failing that, wherever it is known to be; failing that, the place for a new one."""
    beside = None if slide.in_memory else folder_in(slide.path.resolve().parent, slide)
    own = home("analyses", f"{names_for(slide)[1]}{SUFFIX}")
    if beside and is_analysis(beside):
        return beside if os.access(beside, os.W_OK) else _working_copy(beside, own)
    # A new analysis must never hide one that holds corrections.
    known = [
        (folder, record)
        for folder, record in _known(slide)
        if include_placed or not record.placed or _has_edits(folder)
    ]
    if known:
        return max(known, key=lambda found: _preference(*found))[0]
    if beside and os.access(beside.parent, os.W_OK):
        return beside
    return own


def _working_copy(read_only: Path, copy: Path) -> Path:
    """The record is copied last, so that an interrupted copy is not taken for an analysis."""
    if not is_analysis(copy):
        for file in sorted(filter(Path.is_file, read_only.rglob("*")), key=lambda file: file.name == RECORD):
            target = copy / file.relative_to(read_only)
            target.parent.mkdir(parents=True, exist_ok=True)
            with replacing(target) as scratch:
                shutil.copyfile(file, scratch)
    return copy


def _has_edits(folder: Path) -> bool:
    return (folder / "edits.sqlite").exists()


def remember(folder: Path, fingerprint: str) -> None:
    """Notes the folder in the user's index, which is only a convenience."""
    text = str(folder.resolve())
    entry = home("index", fingerprint, hashlib.sha256(text.encode()).hexdigest()[:16])
    if not entry.exists():
        with suppress(OSError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            write_text(entry, text)


def _known(slide: Slide) -> Iterator[tuple[Path, Record]]:
    """Analyses of this very file, also from before it was moved; a copy elsewhere keeps its own."""
    for entry in sorted(home("index", slide.fingerprint).glob("[!.]*")):
        with suppress(AnalysisError, OSError, ValueError):
            folder = Path(entry.read_text(encoding="utf-8"))
            record = read_record(folder)
            if record.slide.fingerprint == slide.fingerprint and not _is_copy(Path(record.slide.path), slide):
                yield folder, record


def _is_copy(path: Path, slide: Slide) -> bool:
    """A file of another size has only taken the place that the slide was moved from."""
    if slide.in_memory or not path.exists() or path.samefile(slide.path):
        return False
    return path.stat().st_size == slide.path.stat().st_size


def _preference(folder: Path, record: Record) -> tuple[bool, bool, float]:
    """Corrections first, then the slide's own analysis, then the latest."""
    return _has_edits(folder), not record.placed, (folder / RECORD).stat().st_mtime
