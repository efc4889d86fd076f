"""What a user can do to the outlines, and what each such edit means.

An edit is anchored to geometry, never to a region's number, so it means the same after the model's
regions have moved, split or merged.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import shapely

from napari_waveseg.annotations.region import TUMOUR, Region, polygons_of

Kind = Literal["add", "erase", "accept", "reject", "import", "classify", "note", "review", "reopen"]
_SLIVER = 0.01  # px²; what is left when two edges all but coincide


@dataclass(frozen=True, eq=False)
class Edit:
    kind: Kind
    zone: shapely.Geometry = field(default_factory=shapely.Polygon)
    """Where it acts."""
    regions: tuple[Region, ...] = ()
    """What was accepted, rejected, imported or reviewed, as it stood then."""
    text: str = ""
    """The class, the note, or a review's model and settings as JSON."""

    @property
    def decides(self) -> bool:
        """Whether the user, and no longer the model, says what is tumour in the zone."""
        return self.kind in ("add", "erase", "accept", "reject", "import")

    def outcome(self, touched: list[Region]) -> list[Region]:
        """What takes the place of the regions that meet the zone."""
        return _OUTCOMES[self.kind](self, touched)


def _pieces(region: Region, geometry: shapely.Geometry) -> list[Region]:
    polygons = [geometry] if geometry.geom_type == "Polygon" else polygons_of(geometry)
    return [replace(region, polygon=polygon) for polygon in polygons if polygon.area > _SLIVER]


def _cut(regions: Iterable[Region], zone: shapely.Geometry) -> list[Region]:
    left = []
    for region in regions:
        rest = region.polygon.difference(zone)
        changed = region.source == "model" and region.polygon.area - rest.area > _SLIVER
        left += _pieces(replace(region, source="corrected") if changed else region, rest)
    return left


def _add(edit: Edit, touched: list[Region]) -> list[Region]:
    """A stroke joins the regions of its class and takes its place from the others."""
    label = edit.text or (max(touched, key=lambda region: region.polygon.area).label if touched else TUMOUR)
    joined = [region for region in touched if region.label in (label, TUMOUR)]
    geometry = edit.zone
    for region in joined:
        geometry = geometry.union(region.polygon)
    merged = Region(
        geometry,
        label,
        note="; ".join(dict.fromkeys(region.note for region in joined if region.note)),
        source="user" if all(region.source == "user" for region in joined) else "corrected",
        status="accepted" if all(region.status == "accepted" for region in joined) else "unreviewed",
    )
    return _pieces(merged, geometry) + _cut((region for region in touched if region not in joined), edit.zone)


def _freeze(edit: Edit, touched: list[Region]) -> list[Region]:
    """What the model now draws past the zone is still the model's."""
    return [
        *(piece for region in touched for piece in _pieces(region, region.polygon - edit.zone)),
        *edit.regions,
    ]


def _tag(edit: Edit, touched: list[Region]) -> list[Region]:
    def tagged(region: Region) -> Region:
        return (
            replace(region, label=edit.text) if edit.kind == "classify" else replace(region, note=edit.text)
        )

    return [tagged(r) if (r.polygon & edit.zone).area > _SLIVER else r for r in touched]


_OUTCOMES: dict[str, Callable[[Edit, list[Region]], list[Region]]] = {
    "add": _add,
    "erase": lambda edit, touched: _cut(touched, edit.zone),
    "accept": _freeze,
    "import": _freeze,
    "reject": lambda edit, touched: _freeze(replace(edit, regions=()), touched),
    "classify": _tag,
    "note": _tag,
}


def standing(edits: list[Edit]) -> tuple[Edit | None, list[Edit]]:
    """The review that holds, if one does, and the edits that act on the model's regions."""
    marks = [edit for edit in edits if edit.kind in ("review", "reopen")]
    review = marks[-1] if marks and marks[-1].kind == "review" else None
    return review, [edit for edit in edits if edit.kind in _OUTCOMES]
