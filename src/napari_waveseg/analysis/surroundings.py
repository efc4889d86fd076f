"""The area that is frozen along with regions that the user accepts or rejects."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from napari_waveseg.annotations.raster import rasterise
from napari_waveseg.annotations.region import Region
from napari_waveseg.annotations.region_set import RegionSet
from napari_waveseg.annotations.tracing import trace_mask
from napari_waveseg.arrays import Array, Box
from napari_waveseg.maps.store import Maps
from napari_waveseg.slides.pixel_size import PixelSize

MARGIN_UM, REACH_UM = 100, 600
_FAINT = 10
"""Of 255. A probability this low in every member is noise, and not the skirt of a region."""
_LARGEST_RASTER = 768


def surroundings(
    chosen: Sequence[Region], among: RegionSet, size: PixelSize, maps: Maps | None
) -> shapely.Geometry:
    """Everywhere that the regions could grow under other settings, up to halfway to their neighbours.

    That is a fixed margin, and beyond it the faint probability that adjoins them.
    """
    polygons = [region.polygon for region in chosen]
    cell = maps.grid.scale if maps else (4 / size.x, 4 / size.y)
    cell_um = cell[0] * size.x
    cells = Box.around(shapely.total_bounds(polygons), cell).grow(round(REACH_UM / cell_um) + 2)
    step = 1 + max(cells.shape) // _LARGEST_RASTER
    box, scale = cells.over(step), (cell[0] * step, cell[1] * step)
    own = set(chosen)
    others = [region.polygon for region in among.near(box.bounds(scale)) if region not in own]
    from_own, from_others = (_distance(side, box, scale) * cell_um * step for side in (polygons, others))
    zone = from_own <= MARGIN_UM
    if maps:
        zone = _adjoining(zone, _faint(maps, box, step) & (from_own <= REACH_UM))
    geometry = trace_mask(zone & (from_own < from_others), box, scale)
    # The raster is coarse, so make sure of the regions themselves and of their neighbours.
    shapely.prepare(geometry)
    geometry = shapely.union_all(
        [geometry, *(polygon for polygon in polygons if not geometry.covers(polygon))]
    )
    shapely.prepare(geometry)
    return geometry - shapely.union_all([polygon for polygon in others if geometry.intersects(polygon)])


def _distance(polygons: list[shapely.Polygon], box: Box, scale: tuple[float, float]) -> Array:
    outside = ~rasterise(polygons, box, scale)
    columns, rows = (shapely.get_coordinates(polygons) // scale - box[:2]).astype(int).T
    inside = (columns >= 0) & (columns < box.width) & (rows >= 0) & (rows < box.height)
    outside[rows[inside], columns[inside]] = False
    return np.minimum(cv2.distanceTransform(outside.view(np.uint8), cv2.DIST_L2, 5), 1e6)


def _faint(maps: Maps, box: Box, step: int) -> Array:
    faint = np.empty(box.shape, bool)
    for part in box.tiles(max(1, 1024 // step)):
        faint[part.within(box)] = (
            np.maximum.reduce(cv2.split(maps.read(part.times(step))[::step, ::step].copy())) > _FAINT
        )
    return cv2.dilate(faint.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)


def _adjoining(seeds: Array, area: Array) -> Array:
    _, parts = cv2.connectedComponents((seeds | area).view(np.uint8))
    return np.isin(parts, np.unique(parts[seeds]))
