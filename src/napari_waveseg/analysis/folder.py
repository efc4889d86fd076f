"""The files of one analysis."""

import hashlib
import json
import threading
from pathlib import Path
from typing import Any

import shapely

from napari_waveseg.analysis.location import is_analysis, remember
from napari_waveseg.analysis.record import RECORD, Record, read_record
from napari_waveseg.annotations.region import polygons_of
from napari_waveseg.errors import AnalysisError
from napari_waveseg.files import write_text
from napari_waveseg.measure.reference import Reference
from napari_waveseg.models.inputs import PREPROCESSING_VERSION


class Folder:
    """Nothing is written until there is something to keep."""

    def __init__(self, path: Path, record: Record) -> None:
        self.path, self.record = path, record
        self._lock = threading.Lock()

    @property
    def edits(self) -> Path:
        return self.path / "edits.sqlite"

    def maps(self, digest: str, pixel_size: tuple[float, float]) -> Path:
        """A change of model, pixel size or preprocessing gives another file."""
        key = repr((digest, *map(float, pixel_size), PREPROCESSING_VERSION))
        return self.path / "maps" / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.sqlite"

    def update(self, **changes: Any) -> None:
        """Writes these fields, and keeps what another program has written to the others."""
        with self._lock:
            stored = read_record(self.path) if is_analysis(self.path) else self.record
            if stored.slide.fingerprint != self.record.slide.fingerprint:
                raise AnalysisError(f"{self.path} now belongs to another slide: open this one again.")
            self.path.mkdir(parents=True, exist_ok=True)
            written = stored.model_copy(update={"slide": self.record.slide, **changes})
            write_text(self.path / RECORD, written.model_dump_json(indent=1))
            self.record = self.record.model_copy(update=changes)
        remember(self.path, self.record.slide.fingerprint)

    def read_reference(self) -> Reference | None:
        path = self.path / "reference.json"
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            tumour, extent = shapely.from_wkb([stored["tumour"], stored["extent"]])
            return Reference(str(stored["name"]), polygons_of(tumour), extent, bool(stored["bounded"]))
        except (ValueError, TypeError, KeyError, shapely.errors.ShapelyError) as error:
            raise AnalysisError(f"{path} is damaged: delete it and set the reference again.") from error

    def write_reference(self, reference: Reference | None) -> None:
        self.update(fitted=None)
        path = self.path / "reference.json"
        if reference is None:
            path.unlink(missing_ok=True)
            return
        tumour = shapely.GeometryCollection(reference.tumour)
        shapes = {"tumour": tumour.wkb_hex, "extent": reference.extent.wkb_hex}
        write_text(path, json.dumps({"name": reference.name, "bounded": reference.bounded, **shapes}))
