"""What pressing, dragging and releasing the mouse does with each tool."""

import math
from typing import TYPE_CHECKING

import shapely
from shapely.geometry.base import BaseGeometry

from napari_waveseg.analysis.wand import TOLERANCE, Wand
from napari_waveseg.errors import AnalysisError
from napari_waveseg.measure.profile import Line, Point

if TYPE_CHECKING:
    from napari_waveseg.viewer.state.desk import Desk

_GRIP = 10  # screen pixels


class Gesture:
    """Begun by a press. Points are level-0 pixels; `pixel` is the size of a screen pixel in those."""

    def __init__(self, desk: "Desk", point: Point, pixel: float) -> None:
        self.desk, self.pixel = desk, pixel
        self.points = [point]
        self.begin()

    def begin(self) -> None: ...

    def move(self, point: Point) -> None:
        self.points.append(point)

    def finish(self) -> None: ...


class Paint(Gesture):
    """Adds or erases an area, which the canvas shows while the button is down."""

    erases = False

    def begin(self) -> None:
        self.desk.current.slide.require_brightfield()  # no other kind shows outlines
        self.desk.current.corrections.require_open()

    def area(self) -> BaseGeometry:
        raise NotImplementedError

    def finish(self) -> None:
        with self.desk.result.editing() as corrections:
            (corrections.erase if self.erases else corrections.add)(self.area())


class Brush(Paint):
    def begin(self) -> None:
        super().begin()
        self.width = self.desk.toolbox.brush_size * self.pixel

    def area(self) -> BaseGeometry:
        path = shapely.LineString([*self.points, self.points[-1]]).simplify(self.pixel / 3)
        return (path if path.length else shapely.Point(self.points[0])).buffer(self.width / 2, quad_segs=8)


class Eraser(Brush):
    erases = True


class Lasso(Paint):
    def area(self) -> BaseGeometry:
        return shapely.Polygon(self.points if len(set(self.points)) > 2 else None)


class Scissors(Lasso):
    erases = True


class Grow(Paint):
    """The wand. Dragging away from the press makes it less choosy."""

    def begin(self) -> None:
        super().begin()
        analysis = self.desk.current
        self._wand = Wand(analysis.slide, analysis.maps, self.points[0], self.pixel)
        self._area = self._wand.grow()

    def move(self, point: Point) -> None:
        self._area = self._wand.grow(TOLERANCE * (1 + math.dist(point, self.points[0]) / self.pixel / 80))

    def area(self) -> BaseGeometry:
        return self._area


class DeleteRegion(Gesture):
    def finish(self) -> None:
        regions, point = self.desk.result.settled_regions(), shapely.Point(self.points[0])
        if not (near := regions.meeting(point.buffer(4 * self.pixel))):
            raise AnalysisError("There is no region there to delete.")
        with self.desk.result.editing() as corrections:
            corrections.reject(min(near, key=lambda region: region.polygon.distance(point)), regions)


class FillHole(Gesture):
    def finish(self) -> None:
        with self.desk.result.editing() as corrections:
            if not corrections.fill_hole(self.points[0], self.desk.result.settled_regions()):
                raise AnalysisError("There is no hole there to fill.")


class DrawProfile(Gesture):
    """Draws a new line, or drags an end of the present one."""

    def line(self) -> Line | None:
        return self.desk.lines.line

    def set_line(self, line: Line | None) -> None:
        self.desk.lines.set_line(line)

    def begin(self) -> None:
        pressed, line = self.points[0], self.line()
        self._ends, self._held = [pressed, pressed], 1
        for index, end in enumerate(line or ()):
            if line and math.dist(end, pressed) < _GRIP * self.pixel:
                self._ends, self._held = list(line), index

    def move(self, point: Point) -> None:
        self._ends[self._held] = point
        self.set_line((self._ends[0], self._ends[1]))

    def finish(self) -> None:
        if math.dist(*self._ends) < 3 * self.pixel:
            self.set_line(None)


class DrawRuler(DrawProfile):
    def line(self) -> Line | None:
        return self.desk.lines.ruler

    def set_line(self, line: Line | None) -> None:
        self.desk.lines.set_ruler(line)


class DrawExtent(Gesture):
    def area(self) -> BaseGeometry:
        return shapely.box(*self.points[0], *self.points[-1])

    def finish(self) -> None:
        box = self.area().bounds
        self.desk.toolbox.choose(None)
        self.desk.metrics.change_reference(lambda scoring: scoring.set_extent(box))
