"""The list of lesions to go through."""

from typing import TYPE_CHECKING

import shapely

from napari_waveseg.annotations.region import Region
from napari_waveseg.annotations.region_set import RegionSet
from napari_waveseg.maps.outlines import trace_maps
from napari_waveseg.measure.lesions import Lesion, LesionFinder

if TYPE_CHECKING:
    from napari_waveseg.analysis.analysis import Analysis

NEAR_MISS = 0.6
"""A near miss reaches this share of the threshold."""
_SMALLEST_NEAR_MISS_UM2 = 300


def find_lesions(analysis: "Analysis", regions: RegionSet, doubtful_first: bool = False) -> list[Lesion]:
    distance = analysis.record.sizes.lesion_distance_um
    finder = LesionFinder(analysis.require_pixel_size(), distance, analysis.maps, analysis.fusion)
    lesions = finder.find(regions.all())
    rejected = finder.find(analysis.corrections.rejected(regions), "rejected")
    if not doubtful_first:
        return lesions + rejected
    missed = finder.find(_near_misses(analysis, regions), "near miss")
    return (
        sorted(lesions + missed, key=lambda lesion: (lesion.status == "accepted", -lesion.doubt)) + rejected
    )


def _near_misses(analysis: "Analysis", regions: RegionSet) -> list[Region]:
    """What a lower threshold would outline, apart from the regions and from what the user has decided."""
    if analysis.maps is None or analysis.corrections.reviewed:
        return []
    lower = analysis.fusion.changed(threshold=analysis.fusion.threshold * NEAR_MISS)
    smallest = _SMALLEST_NEAR_MISS_UM2 / 1e6 / analysis.require_pixel_size().mm2
    decided = shapely.STRtree([edit.zone for edit in analysis.corrections.log.edits if edit.decides])
    return [
        Region(polygon)
        for polygon in trace_maps(analysis.maps, lower)
        if polygon.area >= smallest
        and not regions.meeting(polygon)
        and not len(decided.query(polygon, "intersects"))
    ]
