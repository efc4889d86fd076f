"""The profile's line and the ruler."""

import math
from typing import TYPE_CHECKING

from psygnal import Signal

from napari_waveseg.errors import AnalysisError
from napari_waveseg.measure.profile import Line, Point, Profile, length_um

if TYPE_CHECKING:
    from napari_waveseg.viewer.state.desk import Desk


class Lines:
    changed = Signal()
    drawn = Signal()
    profiled = Signal()

    def __init__(self, desk: "Desk") -> None:
        self._desk = desk
        self.line: Line | None = None
        self.ruler: Line | None = None
        self.mark: Point | None = None
        """The place on the slide under the pointer in the plot."""
        self.profile: Profile | None = None
        desk.opened.connect(self.clear)
        for signal in (
            desk.result.fusion_changed,
            desk.result.maps_changed,
            desk.metrics.reference_changed,
            desk.comparison.changed,
        ):
            signal.connect(self._follow)

    def set_line(self, line: Line | None) -> None:
        self.line, self.mark = line, None
        self._follow()
        self.changed.emit()
        if line:
            self.drawn.emit()

    def set_ruler(self, ruler: Line | None) -> None:
        self.ruler = ruler
        self.changed.emit()

    def clear(self) -> None:
        self.ruler = None
        self.set_line(None)

    def hover(self, distance_um: float | None) -> None:
        self.mark = None
        if self.profile and distance_um is not None and 0 <= distance_um <= self.profile.distance_um[-1]:
            x, y = self.profile.points[abs(self.profile.distance_um - distance_um).argmin()]
            self.mark = (float(x), float(y))
        self.changed.emit()

    def keep(self) -> None:
        """Adds the line to those that the report shows."""
        if self.line is None:
            raise AnalysisError("Draw a profile line first.")
        self._desk.current.keep_profile(self.line)

    def describe(self, line: Line) -> str:
        if (size := self._desk.current.pixel_size) is None:
            return f"{math.dist(*line):,.0f} px"
        length = length_um(line, size)
        return f"{length:.0f} µm" if length < 1000 else f"{length / 1000:.2f} mm"

    def _follow(self) -> None:
        desk, had = self._desk, self.profile
        pyramid, analysis = desk.result.pyramid, desk.analysis
        self.profile = None
        if self.line and pyramid and analysis and analysis.maps is pyramid.maps:
            self.profile = analysis.profile(self.line, desk.result.fusion, desk.comparison.other)
        if self.profile or had:
            self.profiled.emit()
