"""Slides, shapes and measures that the tests of annotation files share."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely

from napari_waveseg.slides.level import ArrayLevel
from napari_waveseg.slides.pixel_size import PixelSize
from napari_waveseg.slides.slide import Slide

VECTOR_SUFFIXES = (".geojson", ".geojson.gz", ".xml", ".aperio.xml")
SUFFIXES = (*VECTOR_SUFFIXES, ".tif")

# 10,000 − 400 − 50, and an island of 16 in the first hole.
HOLED = shapely.box(0, 0, 100, 100) - shapely.box(10, 10, 30, 30) - shapely.box(50, 50, 60, 55)
ISLAND = shapely.box(18, 18, 22, 22)


def blank_slide(width=300, height=200, mpp=(0.5, 0.5), **fields):
    pixels = np.broadcast_to(np.uint8(255), (height, width, 3))
    return Slide(Path("private", "case.svs"), [ArrayLevel(pixels)], PixelSize(*mpp), **fields)


def shapes_by(annotations, key=lambda region: region.label):
    groups = defaultdict(list)
    for region in annotations.regions:
        assert region.polygon.geom_type == "Polygon"
        assert region.polygon.is_valid
        groups[key(region)].append(region.polygon)
    return {name: shapely.union_all(polygons) for name, polygons in groups.items()}


def areas(annotations):
    return {label: shape.area for label, shape in shapes_by(annotations).items()}


def corners(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]
