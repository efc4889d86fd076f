"""Polygons as they are stored. Not as WKB, whose reader crashes on shapes that are nested deeply."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from napari_waveseg.arrays import Array

FARTHEST = 10**9
"""From the slide's corner, in pixels."""
UNPACKING_ERRORS = (
    shapely.errors.ShapelyError,
    AttributeError,
    ValueError,
    TypeError,
    LookupError,
    RecursionError,
)
"""What parsing and unpacking a damaged file raises."""


class Packed(TypedDict):
    polygons: list[int]
    """Each one's number of rings, of which the first is its outside."""
    rings: list[int]
    """Each one's number of points."""
    points: str


def packed(polygons: Sequence[shapely.Polygon]) -> Packed:
    shapes = np.array(polygons, object)
    return {
        "polygons": (shapely.get_num_interior_rings(shapes) + 1).tolist(),
        "rings": shapely.get_num_coordinates(shapely.get_rings(shapes)).tolist(),
        "points": b64encode(shapely.get_coordinates(shapes).astype("<f8").tobytes()).decode(),
    }


def unpacked(stored: Packed) -> list[shapely.Polygon]:
    if not stored["polygons"]:
        return []
    points = np.frombuffer(b64decode(stored["points"]), "<f8").reshape(-1, 2)
    if not (np.abs(points) <= FARTHEST).all():
        raise ValueError("a point lies nowhere")
    rings = np.asarray(shapely.linearrings(points, indices=_owners(stored["rings"], len(points))))
    return list(np.asarray(shapely.polygons(rings, indices=_owners(stored["polygons"], len(rings)))))


def unpacked_area(stored: Packed) -> BaseGeometry:
    return polygons[0] if len(polygons := unpacked(stored)) == 1 else shapely.MultiPolygon(polygons)


def _owners(counts: list[int], total: int) -> Array:
    if sum(counts) != total or min(counts) < 1:
        raise ValueError("the counts do not add up")
    return np.repeat(np.arange(len(counts)), counts)
