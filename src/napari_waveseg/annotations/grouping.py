"""Regions that lie near each other, and the outline around them."""

import numpy as np
import shapely

from napari_waveseg.annotations.region import polygons_of
from napari_waveseg.arrays import Array
from napari_waveseg.slides.pixel_size import PixelSize

_TOLERANCE_UM = 2.0


def in_microns(geometry: Array | list[shapely.Polygon], size: PixelSize) -> Array:
    return shapely.transform(geometry, lambda xy: xy * size)


def group(
    polygons: list[shapely.Polygon], distance: float, size: PixelSize
) -> list[tuple[list[int], shapely.Polygon]]:
    """Each chain of polygons within `distance` µm of each other: its members, and one outline around them."""
    if not polygons:
        return []
    # Holes are kept, so that a focus in the middle of a wide ring is a group of its own.
    rough = shapely.simplify(in_microns(polygons, size), _TOLERANCE_UM)
    reach = max(distance / 2, _TOLERANCE_UM)
    clouds = polygons_of(shapely.disjoint_subset_union_all(shapely.buffer(rough, reach, quad_segs=6)))
    cloud_of, members = shapely.STRtree(shapely.point_on_surface(rough)).query(clouds, "contains")
    groups = []
    for cloud, indices in zip(clouds, np.split(members, np.flatnonzero(np.diff(cloud_of)) + 1), strict=True):
        outline = _closed(cloud, rough[indices], reach)
        groups.append((sorted(indices.tolist()), shapely.transform(outline, lambda xy: xy / size)))
    return groups


def _closed(cloud: shapely.Polygon, members: Array, reach: float) -> shapely.Polygon:
    """Shrinks the cloud back onto its members, as one polygon without holes."""
    closing = (
        shapely.Polygon(cloud.exterior)
        .simplify(_TOLERANCE_UM / 2)
        .buffer(2 * _TOLERANCE_UM - reach, quad_segs=6)
    )
    shapely.prepare(closing)
    jutting = members[~shapely.contains(closing, members)]
    parts = polygons_of(shapely.union_all([closing, *shapely.buffer(jutting, _TOLERANCE_UM, quad_segs=2)]))
    whole = shapely.union_all([*parts, *_bridges(parts, 2 * reach)])
    return shapely.Polygon(max(polygons_of(whole), key=lambda part: part.area).exterior)


def _bridges(parts: list[shapely.Polygon], distance: float) -> list[shapely.Polygon]:
    """The shortest thin links that join the parts."""
    tree = shapely.STRtree(parts)
    pairs = [(a, b) for a, b in tree.query(parts, "dwithin", 2 * distance).T.tolist() if a < b]
    links = sorted(
        ((shapely.shortest_line(parts[a], parts[b]), a, b) for a, b in pairs), key=lambda link: link[0].length
    )
    island = np.arange(len(parts))
    bridges = []
    for line, a, b in links:
        if island[a] != island[b]:
            island[island == island[a]] = island[b]
            bridges.append(line.buffer(_TOLERANCE_UM, quad_segs=2))
    return bridges
