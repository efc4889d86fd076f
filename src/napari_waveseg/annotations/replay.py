"""Applying many edits at once.

An overlay takes time in proportion to the whole polygon, so strokes piled on a large region would cost
the square of their number. Such a region is therefore cut into shards, and glued together at the end.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import shapely

from napari_waveseg.annotations.edits import Edit, marks_of
from napari_waveseg.annotations.region import Region, polygons_of
from napari_waveseg.annotations.region_set import RegionSet, boxes_meeting
from napari_waveseg.arrays import Array

_LARGEST_SHARD = 400  # vertices
_WORTH_SHATTERING = 6
"""So many strokes, of the next `_LOOK_AHEAD`, must be able to reach the region."""
_LOOK_AHEAD = 500


def replay(regions: RegionSet, edits: Sequence[Edit]) -> None:
    """Leaves the same regions as applying the edits one by one."""
    shards: set[Region] = set()
    places = shapely.bounds([edit.zone for edit in edits]).reshape(-1, 4)
    for index, edit in enumerate(edits):
        touched = regions.meeting(edit.zone)
        outcome = edit.outcome(touched)
        hit = shards.intersection(touched)
        if hit and not edit.acts_locally(hit, outcome):
            _glue(regions, shards, _adjoining(regions, shards, hit))
            touched, hit = regions.meeting(edit.zone), set()
            outcome = edit.outcome(touched)
        shards -= hit
        added = []
        for region in outcome:
            parts = _shattered(region) if _is_busy(region, places[index : index + _LOOK_AHEAD]) else [region]
            if hit or len(parts) > 1:
                shards.update(parts)
            added += parts
        regions.swap(touched, added)
    _glue(regions, shards, [region for region in regions.all() if region in shards])


def _is_busy(region: Region, coming: Array) -> bool:
    """The model's own regions stay whole, since a stroke anywhere marks all of one as corrected."""
    if region.source == "model" or shapely.get_num_coordinates(region.polygon) <= _LARGEST_SHARD:
        return False
    return bool(boxes_meeting(coming.T, region.polygon.bounds).sum() >= _WORTH_SHATTERING)


def _shattered(region: Region) -> list[Region]:
    """Halves, which are halved again when the next stroke finds them."""
    left, top, right, bottom = region.polygon.bounds
    if right - left > bottom - top:
        middle = (left + right) / 2
        halves = shapely.box([left - 1, middle], top - 1, [middle, right + 1], bottom + 1)
    else:
        middle = (top + bottom) / 2
        halves = shapely.box(left - 1, [top - 1, middle], right + 1, [middle, bottom + 1])
    return [
        replace(region, polygon=part) for part in polygons_of(shapely.intersection(region.polygon, halves))
    ]


def _adjoining(regions: RegionSet, shards: set[Region], seeds: set[Region]) -> list[Region]:
    """The seeds, and every shard that may be of the same region as one."""
    found, waiting = dict.fromkeys(seeds), list(seeds)
    while waiting:
        near = [r for r in regions.near(waiting.pop().polygon.bounds) if r in shards and r not in found]
        found.update(dict.fromkeys(near))
        waiting += near
    return list(found)


def _glue(regions: RegionSet, shards: set[Region], chosen: list[Region]) -> None:
    alike = defaultdict(list)
    for shard in chosen:
        alike[marks_of(shard)].append(shard.polygon)
    whole = [
        Region(polygon, *marks)
        for marks, polygons in alike.items()
        for polygon in polygons_of(shapely.disjoint_subset_union_all(polygons))
    ]
    regions.swap(chosen, whole)
    shards.difference_update(chosen)
