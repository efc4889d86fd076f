"""From a slide to its analysis's folder, and back."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from napari_waveseg.analysis.folder import Folder
from napari_waveseg.analysis.index import remember_share, trusted
from napari_waveseg.analysis.inheritance import inherit
from napari_waveseg.analysis.location import (
    SUFFIX,
    existing,
    folder_in,
    lacks_corrections,
    locate,
    names_for,
    spellings,
)
from napari_waveseg.analysis.record import Record, SlideFacts, is_analysis, read_record
from napari_waveseg.errors import SlideError
from napari_waveseg.files import StrPath
from napari_waveseg.slides.readers import open_slide
from napari_waveseg.slides.slide import Slide


def folder_for(slide: Slide, out: StrPath | None, own: bool) -> Folder:
    if out is None:
        folder = _folder_at(locate(slide, include_placed=not own), slide, placed=False)
        if lacks_corrections(folder.path, slide):
            folder.record = folder.record.changed(diverged=True)
        return folder
    source = None if slide.in_memory else existing(slide, include_placed=False)
    folder = _folder_at(folder_in(Path(out).resolve(), slide), slide, placed=True)
    if source and source != folder.path and is_analysis(source):
        inherit(folder, source)
    return folder


def _folder_at(path: Path, slide: Slide, placed: bool) -> Folder:
    remember_share((facts := SlideFacts.of(slide)).path)
    if is_analysis(path) and (record := read_record(path)).slide.fingerprint == facts.fingerprint:
        return Folder(path, record.changed(slide=facts))
    size = (slide.pixel_size.x, slide.pixel_size.y) if slide.pixel_size else None
    spare = path.with_name(f"{names_for(slide)[1]}{SUFFIX}")
    return Folder(path, Record(slide=facts, pixel_size=size, placed=placed), spare)


def find_slide(facts: SlideFacts, folder: Path) -> Slide:
    """Beside the analysis, or where it was last."""
    beside = [folder.parent / name for name in spellings(Path(facts.name).name)]
    for path in filter(os.path.exists, [*beside, *trusted([facts.path], folder)] if facts.path else []):
        with suppress(SlideError, OSError), ExitStack() as unless_it_fits:  # another file may have its name
            if (slide := unless_it_fits.enter_context(open_slide(path))).fingerprint == facts.fingerprint:
                unless_it_fits.pop_all()
                return slide
    raise SlideError(
        f"The slide {facts.name} is no longer where {folder.name} left it: open the slide itself."
    )
