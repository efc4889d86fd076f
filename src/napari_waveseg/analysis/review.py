"""The list of lesions to go through."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import shapely

from napari_waveseg.annotations.region import Region
from napari_waveseg.annotations.region_set import RegionSet
from napari_waveseg.maps.outlines import trace_maps
from napari_waveseg.measure.lesions import Lesion, LesionFinder
from napari_waveseg.wavelet.fusion import Fusion

if TYPE_CHECKING:
    from napari_waveseg.analysis.analysis import Analysis

NEAR_MISS = 0.6
"""A near miss reaches this share of the threshold."""
_SMALLEST_NEAR_MISS_UM2 = 300


def near_miss(fusion: Fusion) -> Fusion:
    return fusion.changed(threshold=fusion.threshold * NEAR_MISS)


@dataclass(frozen=True)
class _Review:
    """What need not be worked out again after an edit. It holds for one state of maps and settings."""

    finder: LesionFinder
    maps_version: int

    @cached_property
    def faint_regions(self) -> list[Region]:
        """What a lower threshold would outline."""
        maps, smallest = self.finder.maps, _SMALLEST_NEAR_MISS_UM2 / 1e6 / self.finder.size.mm2
        polygons = trace_maps(maps, near_miss(self.finder.fusion)) if maps else []
        return [Region(polygon) for polygon in polygons if polygon.area >= smallest]


_REVIEWS: "WeakKeyDictionary[Analysis, _Review]" = WeakKeyDictionary()


def find_lesions(analysis: "Analysis", regions: RegionSet, doubtful_first: bool = False) -> list[Lesion]:
    review = _review_of(analysis)
    lesions = review.finder.find(regions.all())
    rejected = review.finder.find(analysis.corrections.rejected(regions), "rejected")
    if not doubtful_first:
        return lesions + rejected
    missed = review.finder.find(_near_misses(analysis, review, regions), "near miss")
    return (
        sorted(lesions + missed, key=lambda lesion: (lesion.status == "accepted", -lesion.doubt)) + rejected
    )


def _review_of(analysis: "Analysis") -> _Review:
    maps, distance = analysis.maps, analysis.record.sizes.lesion_distance_um
    finder = LesionFinder(analysis.require_pixel_size(), distance, maps, analysis.fusion)
    review, last = _Review(finder, maps.version if maps else 0), _REVIEWS.get(analysis)
    if last == review:
        return last
    _REVIEWS[analysis] = review
    return review


def _near_misses(analysis: "Analysis", review: _Review, regions: RegionSet) -> list[Region]:
    """Faint regions apart from the outlined ones and from what the user has decided."""
    if analysis.corrections.reviewed:
        return []
    faint = review.faint_regions
    taken = [
        *(region.polygon for region in regions.all()),
        *(edit.zone for edit in analysis.corrections.log.edits if edit.decides),
    ]
    shapes = np.array([region.polygon for region in faint], object)
    met = set(shapely.STRtree(taken).query(shapes, "intersects")[0].tolist())
    return [region for index, region in enumerate(faint) if index not in met]
