"""Going through the lesions."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import shapely
from psygnal import Signal

from napari_waveseg.analysis.review import find_lesions
from napari_waveseg.annotations.region import Region
from napari_waveseg.errors import AnalysisError
from napari_waveseg.measure.lesions import Lesion
from napari_waveseg.measure.profile import Point

if TYPE_CHECKING:
    from napari_waveseg.viewer.state.desk import Desk

SORT_KEYS: dict[str, Callable[[Lesion], Any]] = {
    "area": lambda lesion: lesion.area_mm2,
    "glands": lambda lesion: lesion.gland_area_mm2,
    "diameter": lambda lesion: lesion.diameter_mm,
    "probability": lambda lesion: lesion.mean_probability or 0.0,
    "class": lambda lesion: lesion.label.casefold(),
    "status": lambda lesion: lesion.status,
}


class Review:
    listed = Signal()
    selected = Signal()
    leaving = Signal()
    """The selection is about to change, so a half-typed note must be written now."""
    visited = Signal(object)
    """The bounds that the camera should fly to."""

    def __init__(self, desk: "Desk") -> None:
        self._desk, self._lane = desk, desk.lane()
        self.lesions: list[Lesion] = []
        self.current: Lesion | None = None
        self._part_at: shapely.Point | None = None
        self.doubtful_first = False
        self.order: tuple[str, bool] | None = None
        """A key of SORT_KEYS, and whether it descends."""
        desk.opened.connect(self._clear)
        desk.result.regions_changed.connect(self._relist)

    def set_doubtful_first(self, wanted: bool) -> None:
        self.doubtful_first, self.order = wanted, None
        self._relist()

    def sort_by(self, key: str) -> None:
        self.order = (key, self.order != (key, True))
        self._show(self.lesions)

    def select(self, lesion: Lesion | None, visit: bool = True) -> None:
        self.leaving.emit()
        self.current, self._part_at = lesion, None
        self.selected.emit()
        if lesion and visit:
            self.visited.emit(lesion.outline.bounds)

    def select_at(self, point: Point) -> None:
        """The lesion there; or, if that is selected already, its one region there."""
        around = [lesion for lesion in self.lesions if shapely.intersects_xy(lesion.outline, *point)]
        lesion, was = min(around, key=lambda lesion: lesion.area_mm2, default=None), self.current
        self.select(lesion, visit=False)
        if lesion and lesion is was and lesion.counts and len(lesion.regions) > 1:
            self._part_at = shapely.Point(point)
            self.selected.emit()

    @property
    def part(self) -> Region | None:
        """The single region that is selected within the lesion, if one is."""
        found = self._desk.result.regions.meeting(self._part_at) if self._part_at and self.current else []
        return found[0] if found else None

    def step(self, by: int = 1) -> None:
        if self.lesions:
            place = self.lesions.index(self.current) + by if self.current else min(by, 0)
            self.select(self.lesions[place % len(self.lesions)])

    def accept(self) -> None:
        self.leaving.emit()
        self._desk.current.corrections.accept(self._chosen(), self._desk.result.regions)
        self._decided()

    def reject(self) -> None:
        self.leaving.emit()
        self._desk.current.corrections.reject(self._chosen(), self._desk.result.regions)
        self._decided()

    def classify(self, label: str) -> None:
        self._desk.current.corrections.classify(self._chosen(), label)
        self._desk.result.edited()

    def note(self, text: str) -> None:
        self._desk.current.corrections.note(self._chosen(), text)
        self._desk.result.edited()

    def set_reviewed(self, reviewed: bool) -> None:
        corrections = self._desk.current.corrections
        if reviewed:
            self._desk.result.settled_regions()
            corrections.mark_reviewed()
        else:
            corrections.reopen()
        self._desk.result.edited()

    def _chosen(self) -> list[Region]:
        """The selected lesion's regions as they are now, which the list may not show yet."""
        regions = self._desk.result.settled_regions()
        if self.current is None:
            raise AnalysisError("Select a lesion first: click it, or press N.")
        if part := self.part:
            return [part]
        if not self.current.counts:
            return list(self.current.regions)
        own = shapely.STRtree([region.polygon for region in self.current.regions])
        near = regions.near(self.current.outline.bounds)
        return [
            region
            for region in near
            if region in self.current.regions or len(own.query(region.polygon, "intersects"))
        ]

    def _decided(self) -> None:
        """Moves on to the next lesion that is still open."""
        assert self.current
        if self.part:
            self._desk.result.edited()
            return
        place = self.lesions.index(self.current)
        later = self.lesions[place + 1 :] + self.lesions[:place]
        waiting = [lesion for lesion in later if lesion.status in ("unreviewed", "near miss")]
        self.lesions[place] = replace(self.current, status="accepted")  # until it is listed again
        self.select(waiting[0] if waiting else None)
        self._desk.say("" if waiting else "That was the last open lesion.")
        self._desk.result.edited()

    def _clear(self) -> None:
        self._lane.drop()
        self._show([])

    def _relist(self) -> None:
        analysis, regions, doubtful = self._desk.analysis, self._desk.result.regions, self.doubtful_first
        if analysis and analysis.pixel_size and self._desk.result.summary:
            self._lane.submit(lambda: find_lesions(analysis, regions, doubtful), self._show)
        else:
            self._clear()

    def _show(self, lesions: list[Lesion]) -> None:
        self.lesions = (
            sorted(lesions, key=SORT_KEYS[self.order[0]], reverse=self.order[1]) if self.order else lesions
        )
        self.current = self.current and _successor(self.current, lesions)
        self.listed.emit()
        self.selected.emit()


def _successor(old: Lesion, lesions: list[Lesion]) -> Lesion | None:
    """The new lesion that lies most nearly where the old one did."""
    outlines = [lesion.outline for lesion in lesions]
    meeting = [lesions[index] for index in shapely.STRtree(outlines).query(old.outline, "intersects")]
    return min(
        meeting,
        key=lambda new: (new.counts != old.counts, math.dist(new.outline.bounds, old.outline.bounds)),
        default=None,
    )
