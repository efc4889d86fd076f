"""The model's regions with the user's edits applied."""

import threading
from collections import deque
from dataclasses import dataclass

from napari_waveseg.annotations.edits import Edit, standing
from napari_waveseg.annotations.region import Region
from napari_waveseg.annotations.region_set import RegionSet

_QUICK_UNDOS = 100


@dataclass(frozen=True)
class _Change:
    removed: list[Region]
    added: list[Region]


class Corrected:
    """Follows a list of edits as it grows and shrinks, redoing only what has changed."""

    def __init__(self, model_regions: list[Region]) -> None:
        self.model_regions = model_regions
        self._lock = threading.Lock()
        self._start_again()

    def follow(self, edits: list[Edit]) -> RegionSet:
        review, acting = standing(edits)
        with self._lock:
            if review:
                if self._review is None or self._review[0] is not review:
                    self._review = (review, RegionSet(review.regions))
                return self._review[1]
            self._rewind_to(acting)
            for edit in acting[len(self._applied) :]:
                touched = self._regions.meeting(edit.zone)
                change = _Change(touched, edit.outcome(touched))
                self._regions.swap(change.removed, change.added)
                self._applied.append(edit)
                self._changes.append(change)
            return self._regions

    def _start_again(self) -> None:
        self._regions = RegionSet(self.model_regions)
        self._applied: list[Edit] = []
        self._changes: deque[_Change] = deque(maxlen=_QUICK_UNDOS)
        self._review: tuple[Edit, RegionSet] | None = None

    def _rewind_to(self, edits: list[Edit]) -> None:
        while self._applied != edits[: len(self._applied)]:
            if not self._changes:
                self._start_again()
                return
            change = self._changes.pop()
            self._regions.swap(change.added, change.removed)
            self._applied.pop()
