"""A folder or manifest of slides to work through."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from psygnal import Signal

from napari_waveseg.analysis.analysis import Analysis
from napari_waveseg.analysis.summary import status_of
from napari_waveseg.cohort.manifest import Case, read_manifest
from napari_waveseg.errors import AnalysisError, WavesegError

if TYPE_CHECKING:
    from napari_waveseg.viewer.state.desk import Desk


class Worklist:
    listed = Signal()
    changed = Signal(int)
    """The row whose status has changed."""

    def __init__(self, desk: "Desk") -> None:
        self._desk, self._lane = desk, desk.lane()
        self.cases: list[Case] = []
        self.statuses: list[str] = []
        self.place: int | None = None
        """The row of the open slide."""
        self._next = 0
        desk.opened.connect(self._forget_place)
        desk.result.regions_changed.connect(self._note_status)
        desk.run.ended.connect(self._look_ahead)

    def open(self, path: Path, mpp: float | None = None) -> None:
        self.cases = read_manifest(path, labelled=False, mpp=mpp)
        self.statuses, self.place = [""] * len(self.cases), None
        self.listed.emit()
        self._look_up(0)
        self.go_to(0)

    def go_to(self, place: int) -> None:
        """Opens a slide, and segments it if it needs that."""
        case, self._next = self.cases[place], place + 1  # so that a bad file does not bar the way
        self._desk.open(case.slide, case.mpp)
        self.place = place
        self.changed.emit(place)
        if self._desk.current.finished:
            self._look_ahead()
        elif self._desk.current.pixel_size:  # otherwise the panel asks for it
            self._desk.run.start()

    def next(self) -> None:
        if self._next >= len(self.cases):
            raise AnalysisError("There is no further slide in the worklist.")
        self.go_to(self._next)

    def _forget_place(self) -> None:
        self.place = None

    def _look_up(self, place: int) -> None:
        def found(status: str) -> None:
            self._set(place, self.statuses[place] or status)
            self._look_up(place + 1)

        if place < len(self.cases):
            self._lane.submit(partial(_stored_status, self.cases[place]), found)

    def _look_ahead(self) -> None:
        if self.place is None or not self._desk.current.finished:
            return
        place, cases = self.place + 1, self.cases
        if place < len(cases) and self.statuses[place] not in ("segmented", "reviewed"):
            self._desk.run.run_ahead(cases[place], partial(self._ran_ahead, cases, place))

    def _ran_ahead(self, cases: list[Case], place: int, status: str) -> None:
        if cases is self.cases:
            self._set(place, status)

    def _note_status(self) -> None:
        if self.place is not None and self._desk.result.summary:
            self._set(self.place, self._desk.result.summary.status)

    def _set(self, place: int, status: str) -> None:
        self.statuses[place] = status
        self.changed.emit(place)


def _stored_status(case: Case) -> str:
    try:
        with Analysis.open(case.slide) as analysis:
            return status_of(analysis)
    except (WavesegError, OSError):
        return "cannot be opened"
