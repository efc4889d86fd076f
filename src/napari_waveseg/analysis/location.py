"""Where a slide's analysis lies."""

import os
import shutil
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from napari_waveseg.analysis.index import remembered, trusted
from napari_waveseg.analysis.journal import read_journal
from napari_waveseg.analysis.record import RECORD, Record, read_record
from napari_waveseg.analysis.record import is_analysis as is_analysis
from napari_waveseg.errors import AnalysisError
from napari_waveseg.files import legible, locked, replacing
from napari_waveseg.home import home
from napari_waveseg.slides.slide import Slide

SUFFIX = ".waveseg"
EDITS = "edits.log"


def names_analysis(path: Path) -> bool:
    """Whether a path that the user gave is meant as an analysis, rather than as a slide."""
    return path.suffix == SUFFIX or is_analysis(path)


def names_for(slide: Slide) -> tuple[str, str]:
    """The plain name for a slide's files, and the one to use when another slide has taken that."""
    stem = legible(slide.stem)
    return stem, f"{stem}-{slide.fingerprint[:8]}"


def spellings(name: str) -> list[str]:
    """macOS takes Korean and accented letters apart, so a file that has been there may have either form."""
    return list(dict.fromkeys([name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)]))


def folder_in(parent: Path, slide: Slide) -> Path:
    """The slide's analysis in `parent`, or the place for a new one."""
    names = [f"{name}{SUFFIX}" for name in names_for(slide)]
    # Looked for first, or one that another program makes for this slide meanwhile would seem to be taken.
    free = [parent / name for name in names if _is_free(parent / name)]
    for folder in (parent / spelling for name in names for spelling in spellings(name)):
        if _belongs_to(folder, slide):
            return folder
    if not free:
        raise AnalysisError(f"{parent / names[-1]} is in the way of the analysis of {slide.name}.")
    return free[0]


def _is_free(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.glob("[!.]*")))


def _belongs_to(folder: Path, slide: Slide) -> bool:
    """Edits name their slide too, so that they outlive a lost record."""
    if is_analysis(folder):
        return read_record(folder).slide.fingerprint == slide.fingerprint
    return any(slide.fingerprint.encode() in entry for entry in corrections_in(folder))


def locate(slide: Slide, include_placed: bool = True) -> Path:
    """Where to work on the slide: in the analysis that it has, or else in the place for a new one."""
    own = _in_data_folder(slide)
    found = existing(slide, include_placed)
    if found is None:
        parent = slide.path.resolve().parent
        return own if slide.in_memory or not os.access(parent, os.W_OK) else folder_in(parent, slide)
    if found == own or os.access(found, os.W_OK):
        return found
    if not is_analysis(own) or corrections_in(found) != corrections_in(own):
        _copy(found, own)
    return own


def existing(slide: Slide, include_placed: bool) -> Path | None:
    """Beside the slide, or else wherever it is known to be. None is passed over that holds corrections."""
    found, copy = _beside(slide), _in_data_folder(slide)
    if found is None:
        known = [
            (folder, record)
            for folder, record in _known(slide)
            if include_placed or not record.placed or _has_edits(folder)
        ]
        return max(known, key=lambda each: _preference(*each))[0] if known else None
    # A copy that was corrected while the original was read-only stays in use.
    if _has_edits(copy) and corrections_in(copy) - corrections_in(found) and copy in dict(_known(slide)):
        return copy
    return found


def lacks_corrections(folder: Path, slide: Slide) -> bool:
    """Whether the analysis beside the slide has some that this one does not."""
    beside = _beside(slide)
    return bool(beside and beside != folder and corrections_in(beside) - corrections_in(folder))


def _beside(slide: Slide) -> Path | None:
    folder = None if slide.in_memory else folder_in(slide.path.resolve().parent, slide)
    return None if folder is None or _is_free(folder) else folder


def _in_data_folder(slide: Slide) -> Path:
    return home("analyses", f"{names_for(slide)[1]}{SUFFIX}").resolve()


def _copy(original: Path, copy: Path) -> None:
    """The record is copied last, so that an interrupted copy is not taken for an analysis."""
    (copy / "maps").mkdir(parents=True, exist_ok=True)
    with locked(copy):
        files = [*original.glob("maps/*"), *original.glob("[!.]*")]
        for file in sorted(files, key=lambda file: file.name == RECORD):
            if file.is_file() and not file.is_symlink():
                with replacing(copy / file.relative_to(original)) as scratch:
                    shutil.copyfile(file, scratch)


def _has_edits(folder: Path) -> bool:
    return (folder / EDITS).is_file()


def corrections_in(folder: Path) -> set[bytes]:
    """Its entries, for comparing with another analysis's."""
    return set(read_journal(folder / EDITS).entries) if _has_edits(folder) else set()


def _known(slide: Slide) -> Iterator[tuple[Path, Record]]:
    """Analyses of this very file, also from before it was moved; a copy elsewhere keeps its own."""
    for folder in remembered(slide.fingerprint):
        if not os.access(folder / RECORD, os.R_OK):
            continue
        try:
            record = read_record(folder)
        except AnalysisError:
            if _has_edits(folder):
                raise
            continue
        last = trusted([record.slide.path], folder)
        if record.slide.fingerprint == slide.fingerprint and not (last and _is_copy(last[0], slide)):
            yield folder, record


def _is_copy(path: Path, slide: Slide) -> bool:
    """A file of another size has only taken the place that the slide was moved from."""
    if slide.in_memory or not path.exists() or path.samefile(slide.path):
        return False
    return path.stat().st_size == slide.path.stat().st_size


def _preference(folder: Path, record: Record) -> tuple[bool, bool, float]:
    """Corrections first, then the slide's own analysis, then the latest."""
    edited = _has_edits(folder)
    return edited, not record.placed, (folder / (EDITS if edited else RECORD)).stat().st_mtime
