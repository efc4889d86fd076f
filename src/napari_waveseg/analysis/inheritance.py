"""An analysis that the user has placed elsewhere follows the slide's own, so both give the same outlines."""

import os
import shutil
from pathlib import Path

from napari_waveseg.analysis.folder import Folder
from napari_waveseg.analysis.location import EDITS, corrections_in
from napari_waveseg.analysis.record import Record, Settings, read_record
from napari_waveseg.files import replacing


def inherit(folder: Folder, source: Path) -> None:
    """Takes over the source's corrections and settings, except where the folder has its own."""
    theirs = Settings.of(read_record(source))
    if theirs == Settings.of(folder.record) and not corrections_in(source):
        return
    with folder.writing():
        own, offered = corrections_in(folder.path), corrections_in(source)
        if own < offered:
            with replacing(folder.edits) as scratch:
                shutil.copyfile(source / EDITS, scratch)
                os.utime(scratch, (edited := (source / EDITS).stat().st_mtime, edited))
    diverged = bool(own - offered and offered - own)
    folder.change(lambda record: _following(record, theirs).changed(diverged=diverged))


def _following(record: Record, theirs: Settings) -> Record:
    """A setting that differs from what was inherited last is the user's own."""
    last = record.inherited or Settings(pixel_size=record.pixel_size)
    untouched = {name: value for name, value in theirs if getattr(record, name) == getattr(last, name)}
    return record.changed(**untouched, inherited=theirs)
