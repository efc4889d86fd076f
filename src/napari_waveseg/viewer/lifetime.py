"""The panel's beginning and end. Removing a dock or closing napari stops no thread by itself."""

import gc
from collections.abc import Callable
from typing import Any

import napari
from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QWidget

from napari_waveseg.viewer.layers.lazy_layer import ANALYSIS_KEY
from napari_waveseg.viewer.state.desk import Desk


class Lifetime(QObject):
    """Belongs to napari's window, so that it can wait there for work that has outlived the panel.

    Meanwhile it keeps napari's own objects out of garbage collections, each of which would hold the window
    for 200 ms. napari collects whenever a layer is removed.
    """

    def __init__(self, viewer: napari.Viewer, window: QWidget, desk: Desk) -> None:
        super().__init__(window)
        self._desk, self._layers = desk, viewer.layers
        self._undo: list[Callable[[], object]] = []
        self._closing = self._ended = False
        window.installEventFilter(self)
        self._layers.events.removing.connect(self._thaw_for_foreign_layer)
        gc.freeze()

    def when_panel_goes(self, *steps: Callable[[], object]) -> None:
        """Steps that leave napari as it was. A window that is closing needs none."""
        self._undo += steps

    def panel_gone(self) -> None:
        steps, self._undo = self._undo, []
        for step in steps:
            step()
        self._end()

    def eventFilter(self, window: QWidget, event: QEvent) -> bool:
        self._closing |= event.type() == QEvent.Type.Close  # which the user may yet refuse
        if self._closing and event.type() in (QEvent.Type.Close, QEvent.Type.Hide) and window.isHidden():
            self._undo = []
            self._end()
            self._desk.wait_until_closed()  # an export could start no threads once Python is exiting
        return False

    def _end(self) -> None:
        if not self._ended:
            self._ended = True
            self._layers.events.removing.disconnect(self._thaw_for_foreign_layer)
            self._desk.shut_down()
            gc.unfreeze()

    def _thaw_for_foreign_layer(self, event: Any) -> None:
        """Another reader's layer may hold gigabytes, which only a full collection frees."""
        if ANALYSIS_KEY not in self._layers[event.index].metadata:
            gc.unfreeze()
            self._desk.post(gc.freeze)
