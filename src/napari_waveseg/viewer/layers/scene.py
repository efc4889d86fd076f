"""Keeps napari's layer list in step with the desk.

No state lives in a layer, so deleting one loses nothing.
"""

from contextlib import suppress
from typing import Any

import napari
from qtpy.QtCore import QObject, QTimer

from napari_waveseg.maps.grid import Grid
from napari_waveseg.maps.store import Status
from napari_waveseg.models.recipe import Recipe
from napari_waveseg.slides.pixel_size import PixelSize
from napari_waveseg.viewer.layers.lazy_layer import Image, Placement
from napari_waveseg.viewer.layers.overlays import (
    BAND_IMAGES,
    ERRORS,
    FUSION,
    OTHER,
    OUTLINES,
    UNREADABLE,
    Overlays,
)
from napari_waveseg.viewer.layers.slide_layers import SLIDE_KEY, SlideLayers
from napari_waveseg.viewer.state.desk import Desk


class Scene(QObject):
    def __init__(self, viewer: napari.Viewer, desk: Desk, parent: QObject) -> None:
        super().__init__(parent)
        self._viewer, self._desk = viewer, desk
        self.slide: SlideLayers | None = None
        self._incoming: SlideLayers | None = None
        self.foreign: napari.layers.Image | None = None
        """Another plugin's layer, when that is the slide."""
        self.placement = Placement()
        self.layers: dict[str, Image] = {}
        self._overlays: Overlays | None = None
        self._band_images = False
        self._reset_view = False
        self._hidden: list[Image] = []
        self._adding = QTimer(self, singleShot=True, interval=15)
        self._adding.timeout.connect(self._add_next)
        desk.opened.connect(self._show_slide)
        desk.calibrated.connect(self._place)
        desk.run.changed.connect(self._fit_grid)
        desk.result.maps_changed.connect(self._maps_changed)
        desk.result.fusion_changed.connect(self._fusion_changed)
        desk.result.regions_changed.connect(self._regions_changed)
        desk.metrics.reference_changed.connect(self._reference_changed)
        desk.metrics.scorable_changed.connect(self._reference_changed)
        desk.comparison.changed.connect(self._comparison_changed)
        desk.toolbox.changed.connect(self._tool_changed)
        viewer.layers.events.inserted.connect(self._inserted)
        viewer.layers.events.removed.connect(self._removed)

    @property
    def busy(self) -> bool:
        return self._adding.isActive() or bool(self.slide and self.slide.tiles.busy)

    @property
    def _has_unreadable(self) -> bool:
        pyramid = self._desk.result.pyramid
        return pyramid is not None and pyramid.maps.area(Status.UNREADABLE) > 0

    def adopt_layers(self) -> None:
        """Takes up the newest slide that our reader has put in the viewer."""
        found = [layer.metadata[SLIDE_KEY]() for layer in self._viewer.layers if SLIDE_KEY in layer.metadata]
        for slide in found[-1:]:
            if slide is not self.slide:
                self._incoming = slide
                self._desk.adopt(slide.analysis)
        for other in dict.fromkeys(found[:-1]):
            if other is not self.slide and self._remove(other.layers):
                other.tiles.close()
                other.analysis.close()

    def show_band_images(self, shown: bool) -> None:
        self._band_images = shown
        if not shown:
            self._remove([self.layers.pop(name) for name in BAND_IMAGES if name in self.layers])
        self.restore()

    def restore(self) -> None:
        """Adds the layers that are missing, one at a time so that the window stays responsive."""
        self._adding.start()

    def detach(self) -> None:
        """For when the panel has gone, after which its layers would have nothing to draw from."""
        self._viewer.layers.events.inserted.disconnect(self._inserted)
        self._viewer.layers.events.removed.disconnect(self._removed)
        if self.slide:
            self._desk.before_closing(self.slide.tiles.close)
        with suppress(RuntimeError):  # the window may be closing too
            self._remove([*self.layers.values(), *(self.slide.layers if self.slide else ())])

    def _show_slide(self) -> None:
        analysis, old = self._desk.analysis, self.slide
        self.slide, self._incoming, self._overlays = self._incoming, None, None
        self._clear_overlays(*(old.layers if old else ()))
        if old:
            self._desk.before_closing(old.tiles.close)
        if analysis is None or not analysis.slide.in_memory:
            self.foreign = None
        if analysis and not self.foreign:
            self.slide = self.slide or SlideLayers(analysis)
            for layer in self.slide.layers:
                if layer not in self._viewer.layers:
                    self._viewer.add_layer(layer)
        self._place()

    def _place(self) -> None:
        analysis = self._desk.analysis
        if analysis is None:
            return
        self._clear_overlays()
        self.placement = (
            Placement.of(self.foreign) if self.foreign else Placement.physical(analysis.pixel_size)
        )
        for layer in self.slide.layers if self.slide else ():
            for name, value in self.placement.for_layer().items():
                setattr(layer, name, value)
        self._reset_view = self.slide is not None
        self.restore()
        self._viewer.canvas.overlays.scale_bar.visible = True
        self._fit_grid()

    def _fit_grid(self) -> None:
        """The layers are made before any run, on the chosen model's grid, so that a run need not wait for
        them.
        """
        desk, analysis = self._desk, self._desk.analysis
        if analysis is None or analysis.slide.refusal:
            return
        size, slide = analysis.pixel_size, analysis.slide
        recipe = desk.run.model.recipe if desk.run.model else Recipe(name="none yet")
        if desk.result.pyramid:
            grid, members = desk.result.pyramid.maps.grid, desk.result.pyramid.maps.members
        else:
            size = size or PixelSize(recipe.mpp, recipe.mpp)
            grid, members = Grid.fit(slide.width, slide.height, size, recipe.mpp, recipe.cell), recipe.members
        if (overlays := Overlays(desk, grid, members, self.placement)) != self._overlays:
            self._clear_overlays()
            self._overlays = overlays
            self.restore()

    def _add_next(self) -> None:
        if self._reset_view:  # only now has a newly docked panel taken its room from the canvas
            self._reset_view = False
            self._viewer.reset_view()
        order = self._overlays.names if self._overlays else []
        optional = {
            **dict.fromkeys(BAND_IMAGES, self._band_images),
            UNREADABLE: self._has_unreadable,
            ERRORS: self._desk.metrics.reference is not None,
            OTHER: self._desk.comparison.other is not None,
        }
        missing = [name for name in reversed(order) if optional.get(name, True) and name not in self.layers]
        if missing and self._overlays:
            name, layers = missing[0], self._viewer.layers
            above = [
                layers.index(self.layers[other])
                for other in order[order.index(name) :]
                if other in self.layers
            ]
            self.layers[name] = layer = self._overlays.make(name)
            layers.insert(min(above, default=len(layers)), layer)
            layers.selection.active = self.layers.get(FUSION, layer)
            self._name_fusion()
            self._adding.start()

    def _clear_overlays(self, *also: Image) -> None:
        layers, self.layers, self._overlays = [*self.layers.values(), *also], {}, None
        self._remove(layers)

    def _remove(self, layers: list[Image]) -> bool:
        present = [layer for layer in layers if layer in self._viewer.layers]
        if present:
            self._viewer.layers.selection.difference_update(present)
            with self._viewer.layers.batched_update():  # or napari collects garbage and draws after each
                for layer in present:
                    self._viewer.layers.remove(layer)
        return bool(present)

    def _inserted(self, event: Any) -> None:
        if SLIDE_KEY in event.value.metadata and event.value.metadata[SLIDE_KEY]() is not self.slide:
            self._desk.post(self.adopt_layers)

    def _removed(self, event: Any) -> None:
        self.layers = {name: layer for name, layer in self.layers.items() if layer is not event.value}
        if event.value is self.foreign or (self.slide and event.value in self.slide.layers):
            self._desk.post(self._close_if_slide_is_gone)

    def _close_if_slide_is_gone(self) -> None:
        shown = self.slide.layers if self.slide else [self.foreign] if self.foreign else []
        if shown and not any(layer in self._viewer.layers for layer in shown):
            self._desk.adopt(None)

    def _redraw(self, *names: str) -> None:
        for name in names:
            if (layer := self.layers.get(name)) is not None and layer.visible:
                layer.redraw()

    def _name_fusion(self) -> None:
        name = self._desk.result.fusion.rule.upper()
        if (layer := self.layers.get(FUSION)) is not None and layer.name != name:
            layer.name = name

    def _maps_changed(self) -> None:
        self._fit_grid()
        self._redraw(*self.layers)
        if self._has_unreadable:
            self.restore()

    def _fusion_changed(self) -> None:
        self._name_fusion()
        self._redraw(FUSION, OUTLINES, ERRORS)

    def _regions_changed(self) -> None:
        self._redraw(OUTLINES, ERRORS)

    def _reference_changed(self) -> None:
        if self._desk.metrics.reference:
            self._redraw(ERRORS)
            self.restore()
        elif ERRORS in self.layers:
            self._remove([self.layers[ERRORS]])

    def _comparison_changed(self) -> None:
        self._remove([self.layers[OTHER]] if OTHER in self.layers else [])
        if self._desk.comparison.other:
            self.restore()

    def _tool_changed(self) -> None:
        hidden = self._desk.toolbox.overlays_hidden
        if hidden and not self._hidden:
            self._hidden = [layer for layer in self.layers.values() if layer.visible]
        for layer in self._hidden:
            layer.visible = not hidden
        if not hidden:
            self._hidden = []
            self.restore()
