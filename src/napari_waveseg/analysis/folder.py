"""The files of one analysis, which several programs may have open."""

import hashlib
import json
import os
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from napari_waveseg.analysis.index import remember
from napari_waveseg.analysis.location import EDITS
from napari_waveseg.analysis.record import Record, is_analysis, read_record, write_record
from napari_waveseg.analysis.shapes import UNPACKING_ERRORS, as_area, packed, unpacked, valid_parts
from napari_waveseg.annotations.region import polygons_of
from napari_waveseg.errors import AnalysisError, DamagedError
from napari_waveseg.files import locked, write_text
from napari_waveseg.home import home
from napari_waveseg.measure.reference import Reference
from napari_waveseg.models.inputs import PREPROCESSING_VERSION

_MAPS, _REFERENCE = "maps", "reference.json"


class Folder:
    """Nothing is written until there is something to keep."""

    def __init__(self, path: Path, record: Record, spare: Path | None = None) -> None:
        """A new analysis goes to `spare` if another slide of the same name takes `path` first."""
        self.path, self.record = path, record
        self._places = [path, spare] if spare else [] if is_analysis(path) else [path]
        self._lock = threading.Lock()
        _refuse_links(path)
        _refuse_links(path / _MAPS)

    @property
    def edits(self) -> Path:
        return self.path / EDITS

    def maps(self, digest: str, pixel_size: tuple[float, float]) -> Path:
        """The file that a run of this release fills."""
        key = " ".join([self.record.slide.fingerprint, digest, *(repr(float(side)) for side in pixel_size)])
        name = hashlib.sha256(key.encode()).hexdigest()[:16]
        return self.path / _MAPS / f"{name}.{PREPROCESSING_VERSION}.sqlite"

    def latest_maps(self, digest: str, pixel_size: tuple[float, float]) -> tuple[Path, bool]:
        """The file of the latest preprocessing that has run, and whether that is newer than this release."""
        own = self.maps(digest, pixel_size)
        stored = {
            int(version): path
            for path in own.parent.glob(f"{own.name.partition('.')[0]}.*.sqlite")
            if (version := path.suffixes[0][1:]).isdecimal()
        }
        return (stored[max(stored)], max(stored) > PREPROCESSING_VERSION) if stored else (own, False)

    @contextmanager
    def writing(self) -> Iterator[Record]:
        """Lets in one thread of one program at a time. Yields the record as it is on disk."""
        try:
            with self._lock:
                self._make()
                if not is_analysis(self.path):
                    raise AnalysisError(
                        f"{self.path} has been moved, deleted or unplugged: open the slide again."
                    )
                with locked(self.path):
                    stored = read_record(self.path)
                    if stored.slide.fingerprint != self.record.slide.fingerprint:
                        raise AnalysisError(f"{self.path} now belongs to another slide: open this one again.")
                    if stored.slide != self.record.slide:
                        write_record(self.path, stored := stored.changed(slide=self.record.slide))
                    remember(self.path, stored.slide.fingerprint)
                    yield stored
        except OSError as error:
            raise AnalysisError(f"{self.path} cannot be written: {error.strerror or error}.") from error

    def change(self, changed: Callable[[Record], Record]) -> None:
        """Applies the change to our record and to the stored one, which keeps other programs' changes."""
        with self.writing() as stored:
            if (record := changed(stored)) != stored:
                write_record(self.path, record)
            self.record = changed(self.record)

    def update(self, **fields: Any) -> None:
        self.change(lambda record: record.changed(**fields))

    def read_reference(self) -> Reference | None:
        path = self.path / _REFERENCE
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("checksum") != _checksum(stored):
                raise ValueError("the reference does not match its checksum")
            tumour, extent = unpacked(stored["tumour"], stored["extent"])
            tumour = [part for polygon in tumour for part in valid_parts(polygon)]
            return Reference(str(stored["name"]), tumour, as_area(extent), bool(stored["bounded"]))
        except UNPACKING_ERRORS as error:
            raise DamagedError(f"{path} is damaged: delete it and set the reference again.") from error

    def write_reference(self, reference: Reference | None) -> None:
        with self.writing():
            if reference is None:
                (self.path / _REFERENCE).unlink(missing_ok=True)
                return
            stored = {
                "name": reference.name,
                "bounded": reference.bounded,
                "tumour": packed(reference.tumour),
                "extent": packed(polygons_of(reference.extent)),
            }
            write_text(self.path / _REFERENCE, json.dumps({"checksum": _checksum(stored)} | stored))

    def _make(self) -> None:
        for place in self._places:
            # The folder of a slide that has been unplugged must not be made anew.
            place.mkdir(parents=self.record.placed or place.is_relative_to(home().resolve()), exist_ok=True)
            with locked(place):
                if not is_analysis(place):
                    write_record(place, self.record)
            if read_record(place).slide.fingerprint == self.record.slide.fingerprint:
                self.path, self._places = place, []
                return


def _checksum(fields: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields).encode())


def _refuse_links(folder: Path) -> None:
    """Someone else's analysis must not lead us to write outside it."""
    for entry in list(os.scandir(folder)) if folder.is_dir() else []:
        if not (entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)):
            raise AnalysisError(f"{entry.path} is a link or a device: an analysis holds only its own files.")
