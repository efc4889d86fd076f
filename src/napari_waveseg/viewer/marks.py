"""Passing marks over the canvas: the brush, the stroke in hand, lines and the selected lesion.

They are painted by Qt on a clear sheet, so that moving the mouse redraws no layer.
"""

import shapely
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QPainter, QPainterPath, QPaintEvent, QPen, QPolygonF, QTransform
from qtpy.QtWidgets import QWidget
from shapely.geometry.base import BaseGeometry

from napari_waveseg.annotations.region import polygons_of
from napari_waveseg.measure.profile import Line
from napari_waveseg.viewer.camera import Camera
from napari_waveseg.viewer.layers.outline_views import PALETTE, Ink
from napari_waveseg.viewer.state import gestures
from napari_waveseg.viewer.state.desk import Desk

_ADDING, _ERASING = QColor(*PALETTE[Ink.USER][:3], 130), QColor(30, 30, 30, 130)


class Marks(QWidget):
    def __init__(self, desk: Desk, camera: Camera, canvas: QWidget) -> None:
        super().__init__(canvas)
        self._desk, self._camera, self._canvas = desk, camera, canvas
        self._pointer: QPointF | None = None
        self._paths: dict[str, tuple[BaseGeometry, QPainterPath]] = {}
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent")
        self.resize(canvas.size())
        self.show()
        for signal in (
            desk.lines.changed,
            desk.review.selected,
            desk.metrics.reference_changed,
            desk.toolbox.changed,
        ):
            signal.connect(self.refresh)

    def refresh(self) -> None:
        self._canvas.setCursor(
            Qt.CursorShape.CrossCursor if self._desk.toolbox.tool else Qt.CursorShape.ArrowCursor
        )
        self.update()

    def point_at(self, position: QPointF | None) -> None:
        self._pointer = position
        if self._desk.toolbox.tool or self._desk.toolbox.gesture:
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        desk = self._desk
        if desk.analysis is None or desk.toolbox.overlays_hidden or not self._camera.flat:
            return
        with QPainter(self) as painter:  # one that is left open crashes Qt
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._draw(painter, self._camera.to_slide().inverted()[0])

    def _draw(self, painter: QPainter, to_screen: QTransform) -> None:
        desk = self._desk
        if lesion := desk.review.current:
            outline = part.polygon if (part := desk.review.part) else lesion.outline
            _stroke(painter, to_screen.map(self._path("lesion", outline)), dashed=True)
        if desk.metrics.reference and desk.metrics.reference.extent.area < desk.current.frame.area:
            _stroke(
                painter,
                to_screen.map(self._path("extent", desk.metrics.reference.extent)),
                QColor("orange"),
                True,
            )
        for line in filter(None, (desk.lines.line, desk.lines.ruler)):
            self._draw_line(painter, to_screen, line)
        if desk.lines.mark:
            _stroke(painter, _circle(to_screen.map(QPointF(*desk.lines.mark)), 7))
        self._draw_gesture(painter, to_screen)
        if (
            self._pointer is not None
            and desk.toolbox.tool
            and issubclass(desk.toolbox.tool.gesture, gestures.Brush)
        ):
            _stroke(painter, _circle(self._pointer, desk.toolbox.brush_size / 2))

    def _draw_gesture(self, painter: QPainter, to_screen: QTransform) -> None:
        gesture = self._desk.toolbox.gesture
        colour = _ERASING if isinstance(gesture, gestures.Paint) and gesture.erases else _ADDING
        if isinstance(gesture, gestures.Brush):
            pen = QPen(colour, gesture.width / self._camera.pixel)
            pen.setCapStyle(Qt.PenCapStyle.RoundCap)
            pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
            path = to_screen.map(_polyline(gesture.points))
            path.lineTo(path.currentPosition() + QPointF(0.01, 0))
            painter.strokePath(path, pen)
        elif isinstance(gesture, gestures.Paint | gestures.DrawExtent):
            is_lasso = isinstance(gesture, gestures.Lasso)
            path = to_screen.map(
                _polyline(gesture.points) if is_lasso else self._path("gesture", gesture.area())
            )
            painter.fillPath(path, colour)
            _stroke(painter, path)

    def _draw_line(self, painter: QPainter, to_screen: QTransform, line: Line) -> None:
        start, end = (to_screen.map(QPointF(*point)) for point in line)
        for colour, width in (("black", 4), ("white", 2)):
            painter.strokePath(to_screen.map(_polyline(list(line))), QPen(QColor(colour), width))
        painter.fillPath(_circle(start, 5), QColor("white"))
        _stroke(painter, _circle(start, 5) + _circle(end, 5))
        text = self._desk.lines.describe(line)
        label = (
            painter.fontMetrics()
            .boundingRect(text)
            .translated(end.toPoint())
            .translated(14, -8)
            .adjusted(-4, -2, 4, 2)
        )
        painter.fillRect(label, QColor(0, 0, 0, 190))
        painter.setPen(QColor("white"))
        painter.drawText(label, Qt.AlignmentFlag.AlignCenter, text)

    def _path(self, name: str, geometry: BaseGeometry) -> QPainterPath:
        if name not in self._paths or self._paths[name][0] is not geometry:
            path = QPainterPath()
            for ring in shapely.get_rings(polygons_of(geometry)):
                path.addPath(_polyline(shapely.get_coordinates(ring).tolist()))
            self._paths[name] = (geometry, path)
        return self._paths[name][1]


def _polyline(points: list[tuple[float, float]]) -> QPainterPath:
    path = QPainterPath()
    path.addPolygon(QPolygonF([QPointF(x, y) for x, y in points]))
    return path


def _circle(centre: QPointF, radius: float) -> QPainterPath:
    path = QPainterPath()
    path.addEllipse(centre, radius, radius)
    return path


def _stroke(
    painter: QPainter, path: QPainterPath, colour: QColor | None = None, dashed: bool = False
) -> None:
    """Light beside dark, so that it shows on glass and on nuclei alike. Qt draws one-pixel pens quickly."""
    for shift, shade in ((-1, QColor("black")), (1, QColor("black")), (0, colour or QColor("white"))):
        painter.strokePath(
            path.translated(shift, shift),
            QPen(shade, 1, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine),
        )
