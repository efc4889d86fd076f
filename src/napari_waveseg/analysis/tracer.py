"""From maps and settings to the model's regions."""

import threading

from napari_waveseg.analysis.record import Record
from napari_waveseg.annotations.corrected import Corrected
from napari_waveseg.annotations.region import Region
from napari_waveseg.annotations.sieve import sieved
from napari_waveseg.maps.outlines import trace_maps
from napari_waveseg.maps.store import Maps


class Tracer:
    """Keeps its last result until the maps or a setting change."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._key: object = None
        self.last = Corrected([])

    def trace(self, maps: Maps | None, record: Record) -> Corrected:
        sizes = (record.sizes.smallest_region_um2, record.sizes.smallest_hole_um2)
        with self._lock:
            key = (maps, maps.version, record.fusion, sizes) if maps else None
            if key != self._key:
                polygons = []
                if maps and record.pixel_size:
                    pixel = record.pixel_size[0] * record.pixel_size[1]
                    polygons = sieved(trace_maps(maps, record.fusion), sizes[0] / pixel, sizes[1] / pixel)
                self._key, self.last = key, Corrected([Region(polygon) for polygon in polygons])
            return self.last
