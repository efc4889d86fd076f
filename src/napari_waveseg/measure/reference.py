"""Outlines taken as right, and where they hold."""

from dataclasses import dataclass
from functools import cached_property

import shapely

from napari_waveseg.annotations.raster import PolygonIndex
from napari_waveseg.measure.scores import within


@dataclass(frozen=True, eq=False)
class Reference:
    name: str
    tumour: list[shapely.Polygon]
    """Polygons that do not overlap."""
    extent: shapely.Geometry
    """Nothing outside it is scored or fitted."""
    bounded: bool = False
    """Whether the outlines say nothing of tissue outside the extent, so that it may not be widened."""

    @cached_property
    def index(self) -> PolygonIndex:
        return PolygonIndex(within(self.tumour, self.extent))
