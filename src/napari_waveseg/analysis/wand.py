"""Growing a selection from a point, along the probability and the picture."""

import cv2
import numpy as np
import shapely

from napari_waveseg.annotations.tracing import trace_mask
from napari_waveseg.arrays import Array, Box
from napari_waveseg.maps.store import Maps
from napari_waveseg.measure.profile import Point
from napari_waveseg.slides.slide import Slide

RADIUS = 200
"""How far it can grow, in steps."""
TOLERANCE = 1.0
_COLOUR_UNIT, _PROBABILITY_UNIT = 22, 70


class Wand:
    """`step` is the detail at which it looks, in level-0 pixels: that of a screen pixel, in the viewer."""

    def __init__(self, slide: Slide, maps: Maps | None, point: Point, step: float) -> None:
        self._scale = (max(step, 1.0),) * 2
        self._box = Box.around((*point, *point), self._scale).grow(RADIUS)
        colour = (
            cv2.cvtColor(slide.read(self._box, self._scale), cv2.COLOR_RGB2Lab).astype(np.float32)
            / _COLOUR_UNIT
        )
        features = np.dstack([colour, self._probability(maps) / _PROBABILITY_UNIT]) if maps else colour
        features = cv2.GaussianBlur(features, (0, 0), 3)
        self._difference = np.linalg.norm(features - features[RADIUS, RADIUS], axis=2)
        rows, columns = np.indices(self._box.shape) - RADIUS
        self._difference[np.hypot(rows, columns) >= RADIUS] = np.inf

    def grow(self, tolerance: float = TOLERANCE) -> shapely.Geometry:
        alike = (self._difference <= tolerance).view(np.uint8)
        _, parts = cv2.connectedComponents(alike, connectivity=4)
        chosen = (parts == parts[RADIUS, RADIUS]).view(np.uint8)
        chosen = cv2.morphologyEx(
            chosen, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))
        )
        return trace_mask(chosen, self._box, self._scale)

    def _probability(self, maps: Maps) -> Array:
        """The members' mean, at the nearest cell to each pixel."""
        box = self._box
        columns = ((np.arange(box.left, box.right) + 0.5) * self._scale[0] // maps.grid.scale[0]).astype(int)
        rows = ((np.arange(box.top, box.bottom) + 0.5) * self._scale[1] // maps.grid.scale[1]).astype(int)
        strips = []
        for some in np.array_split(rows, 16):
            values = maps.read(Box(int(columns[0]), int(some[0]), int(columns[-1]) + 1, int(some[-1]) + 1))
            strips.append(values[some - some[0]][:, columns - columns[0]].mean(axis=2, dtype=np.float32))
        return np.vstack(strips)
