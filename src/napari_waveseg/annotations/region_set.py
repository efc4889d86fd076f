"""Regions that change, and can be found by place."""

import threading
from collections.abc import Iterable, Sequence

import numpy as np
import shapely

from napari_waveseg.annotations.region import Region


class RegionSet:
    """An STRtree cannot change, and scanning an array of bounds is as quick at these sizes."""

    def __init__(self, regions: Iterable[Region] = ()) -> None:
        self._lock = threading.Lock()
        self._slots: dict[Region, int] = {}
        self._by_slot: list[Region] = []
        self._bounds = np.empty((4, 0))
        self.swap((), list(regions))

    def all(self) -> list[Region]:
        with self._lock:
            return list(self._slots)

    def swap(self, removed: Sequence[Region], added: Sequence[Region]) -> None:
        with self._lock:
            for region in removed:
                self._bounds[:, self._slots.pop(region)] = np.nan
            if len(self._by_slot) + len(added) > self._bounds.shape[1]:
                added = [*self._slots, *added]
                self._slots, self._by_slot = {}, []
                self._bounds = np.full((4, 2 * len(added) + 64), np.nan)
            first = len(self._by_slot)
            self._by_slot += added
            self._slots.update({region: first + index for index, region in enumerate(added)})
            self._bounds[:, first : len(self._by_slot)] = (
                shapely.bounds([r.polygon for r in added]).reshape(-1, 4).T
            )

    def near(self, bounds: Sequence[float]) -> list[Region]:
        """Those whose bounding boxes meet (left, top, right, bottom)."""
        with self._lock:
            left, top, right, bottom = self._bounds[:, : len(self._by_slot)]
            meets = (left <= bounds[2]) & (right >= bounds[0]) & (top <= bounds[3]) & (bottom >= bounds[1])
            return [self._by_slot[slot] for slot in meets.nonzero()[0]]

    def meeting(self, geometry: shapely.Geometry) -> list[Region]:
        if not (near := self.near(geometry.bounds)):
            return []
        meets = shapely.intersects(geometry, [region.polygon for region in near])
        return [region for region, hit in zip(near, meets, strict=True) if hit]
