"""Another model's result for the same slide, shown beside the current one."""

from typing import TYPE_CHECKING

from psygnal import Signal

from napari_waveseg.analysis.analysis import EarlierResult
from napari_waveseg.maps.pyramid import MapPyramid
from napari_waveseg.viewer.state.result import pyramid_of

if TYPE_CHECKING:
    from napari_waveseg.viewer.state.desk import Desk


class Comparison:
    changed = Signal()

    def __init__(self, desk: "Desk") -> None:
        self._desk, self._lane = desk, desk.lane()
        self.choices: list[EarlierResult] = []
        self.other: EarlierResult | None = None
        self.pyramid: MapPyramid | None = None
        for signal in (desk.opened, desk.calibrated, desk.run.ended):
            signal.connect(self._list)

    def choose(self, other: EarlierResult | None) -> None:
        def load() -> MapPyramid | None:
            return pyramid_of(other.maps if other else None)

        def loaded(pyramid: MapPyramid | None) -> None:
            self.other, self.pyramid = other, pyramid
            self.changed.emit()

        self._lane.submit(load, loaded)

    def _list(self) -> None:
        self._lane.drop()
        self.other = self.pyramid = None
        self._listed([])
        if analysis := self._desk.analysis:
            self._lane.submit(analysis.earlier_results, self._listed)

    def _listed(self, choices: list[EarlierResult]) -> None:
        self.choices = choices
        self.changed.emit()
