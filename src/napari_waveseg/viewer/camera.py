"""Between the slide's pixels and the screen's."""

import napari
import numpy as np
from qtpy.QtCore import QPointF, QRectF
from qtpy.QtGui import QTransform
from qtpy.QtWidgets import QWidget

from napari_waveseg.measure.profile import Point
from napari_waveseg.viewer.layers.scene import Scene

Bounds = tuple[float, float, float, float]


class Camera:
    def __init__(self, viewer: napari.Viewer, scene: Scene, canvas: QWidget) -> None:
        self._viewer, self._scene, self._canvas = viewer, scene, canvas

    @property
    def flat(self) -> bool:
        """Whether there is one plain 2D view, which is all that the tools can draw on."""
        return self._viewer.dims.ndisplay == 2 and not self._viewer.canvas.grid.enabled

    def to_slide(self) -> QTransform:
        """Worked out from three points, so that it follows napari's flips and transpositions."""
        placement = self._scene.placement
        origin, across, down = (
            (np.array(self._viewer.canvas_to_world(place, (0, 0))[-2:])[::-1] - placement.corner)
            / placement.scale
            for place in ((0, 0), (0, 1), (1, 0))
        )
        return QTransform(*(across - origin), *(down - origin), *origin)

    def point(self, position: QPointF) -> Point:
        found = self.to_slide().map(position)
        return found.x(), found.y()

    @property
    def pixel(self) -> float:
        """Level-0 pixels to a screen pixel."""
        return float(np.sqrt(abs(self.to_slide().determinant())))

    @property
    def view(self) -> Bounds:
        return self.to_slide().mapRect(QRectF(self._canvas.rect())).getCoords()

    def pan(self, by: QPointF) -> None:
        start, end = (
            np.array(self._viewer.canvas_to_world(place, (0, 0))) for place in ((0, 0), (by.y(), by.x()))
        )
        camera = self._viewer.scene.camera
        camera.center = tuple(np.array(camera.center[-2:]) - (end - start)[list(self._viewer.dims.displayed)])

    def fly_to(self, bounds: Bounds) -> None:
        """Shows the bounds with room around them, but no nearer than the slide's own resolution."""
        placement, camera = self._scene.placement, self._viewer.scene.camera
        corners = np.reshape(bounds, (2, 2)) * placement.scale + placement.corner
        order = np.argsort(self._viewer.dims.displayed)
        middle, size = corners.mean(axis=0)[::-1][order], np.ptp(corners, axis=0)[::-1][order]
        camera.center = tuple(middle)
        room = np.array([self._canvas.height(), self._canvas.width()]) / np.maximum(1.4 * size, 1e-9)
        camera.zoom = min(*room, 1 / min(placement.scale))
