"""The tools, and which is in hand."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from psygnal import Signal

from napari_waveseg.measure.profile import Point
from napari_waveseg.viewer.state import gestures

if TYPE_CHECKING:
    from napari_waveseg.viewer.state.desk import Desk

SMALLEST_BRUSH, LARGEST_BRUSH = 3, 300


@dataclass(frozen=True)
class Tool:
    title: str
    key: str
    help: str
    gesture: type[gestures.Gesture]


TOOLS = (
    Tool("Brush", "B", "Paint tumour", gestures.Brush),
    Tool("Eraser", "E", "Rub tumour out", gestures.Eraser),
    Tool("Lasso", "L", "Draw around tumour to add it", gestures.Lasso),
    Tool("Cut", "Shift-L", "Draw around an area to cut it out", gestures.Scissors),
    Tool("Wand", "W", "Click to add similar tissue; drag to take in more", gestures.Grow),
    Tool("Delete", "D", "Click a region to delete it", gestures.DeleteRegion),
    Tool("Fill", "F", "Click a hole to fill it", gestures.FillHole),
    Tool("Profile", "P", "Drag a line to plot the probabilities along it", gestures.DrawProfile),
    Tool("Ruler", "M", "Drag to measure a distance", gestures.DrawRuler),
)
EXTENT_TOOL = Tool("Box", "K", "Drag a box within which to score", gestures.DrawExtent)


class Toolbox:
    changed = Signal()

    def __init__(self, desk: "Desk") -> None:
        self._desk = desk
        self.tool: Tool | None = None
        """None pans and selects."""
        self.brush_size = 30
        """The diameter, in screen pixels."""
        self.gesture: gestures.Gesture | None = None
        self.overlays_hidden = False
        desk.opened.connect(self._let_go)

    def choose(self, tool: Tool | None) -> None:
        self.tool = tool
        self.changed.emit()

    def set_brush_size(self, size: float) -> None:
        self.brush_size = min(max(round(size), SMALLEST_BRUSH), LARGEST_BRUSH)
        self.changed.emit()

    def hide_overlays(self, hidden: bool) -> None:
        self.overlays_hidden = hidden
        self.changed.emit()

    def press(self, point: Point, pixel: float) -> None:
        if self.tool and self._desk.analysis:
            self._desk.say()
            self.gesture = self.tool.gesture(self._desk, point, pixel)

    def move(self, point: Point) -> None:
        if self.gesture:
            self.gesture.move(point)

    def release(self) -> None:
        gesture, self.gesture = self.gesture, None
        if gesture:
            gesture.finish()

    def undo(self) -> None:
        with self._desk.result.editing() as corrections:
            self._desk.say("" if corrections.undo() else "There is nothing to undo.")

    def redo(self) -> None:
        with self._desk.result.editing() as corrections:
            self._desk.say("" if corrections.redo() else "There is nothing to redo.")

    def _let_go(self) -> None:
        self.gesture = None
