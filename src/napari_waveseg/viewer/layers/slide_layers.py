"""The layers that show the slide itself."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QCoreApplication

from napari_waveseg.analysis.analysis import Analysis
from napari_waveseg.arrays import Array, Box
from napari_waveseg.slides.slide import Slide
from napari_waveseg.viewer.gui_thread import GuiThread, gui_thread
from napari_waveseg.viewer.layers.lazy_layer import (
    ANALYSIS_KEY,
    Image,
    Placement,
    as_name,
    lazy_layer,
    lazy_levels,
)
from napari_waveseg.viewer.layers.slide_tiles import SlideTiles, is_colour

_SLIDE_KEY = "waveseg_slide"
"""In a slide layer's metadata: a function that returns its SlideLayers."""
_CHANNEL_COLOURS = ("cyan", "magenta", "yellow", "blue", "green", "red")
_MOST_CHANNELS = 16


class SlideLayers:
    """One layer for a colour slide, and one for each channel of any other."""

    def __init__(self, analysis: Analysis, spare: Image | None = None) -> None:
        """A colour slide takes over the `spare` layer, which is much quicker than a new one."""
        self.analysis, slide = analysis, analysis.slide
        self._redraw_due = False
        arrived = partial(self._tiles_arrived, gui_thread()) if QCoreApplication.instance() else None
        self.tiles = SlideTiles(slide, arrived)
        extent, title = Box(0, 0, slide.width, slide.height), as_name(slide.title)
        settings: dict[str, Any] = {"name": title, **Placement.physical(analysis.pixel_size).for_layer()}
        if not is_colour(slide):
            self.layers = [
                lazy_layer(
                    lazy_levels(extent, partial(self._channel, channel), dtype=slide.dtype),
                    contrast_limits=limits,
                    **settings | _channel_look(slide, title, channel),
                )
                for channel, limits in enumerate(_contrast_limits(slide)[:_MOST_CHANNELS])
            ]
        elif spare:
            spare.show(lazy_levels(extent, self.tiles.render, (3,)))
            spare.name, spare.visible, self.layers = title, True, [spare]
        else:
            settings |= {"interpolation2d": "linear", "contrast_limits": (0, 255)}
            self.layers = [lazy_layer(lazy_levels(extent, self.tiles.render, (3,)), detail=0.8, **settings)]
        for layer in self.layers:
            layer.metadata = {ANALYSIS_KEY: lambda: analysis, _SLIDE_KEY: lambda: self}

    @property
    def spare(self) -> Image | None:
        """The layer, if another slide can take it over. One that napari has read names its file for good."""
        layer = self.layers[0]
        return layer if layer.rgb and layer.source.path is None else None

    def _channel(self, channel: int, level: int, box: Box) -> Array:
        return self.tiles.render(level, box)[..., channel]

    def _tiles_arrived(self, gui: GuiThread) -> None:
        if not self._redraw_due:
            self._redraw_due = True
            gui.post(self._redraw)

    def _redraw(self) -> None:
        self._redraw_due = False
        for layer in self.layers:
            layer.redraw()


def slide_of(layer: Any) -> SlideLayers | None:
    return layer.metadata[_SLIDE_KEY]() if _SLIDE_KEY in layer.metadata else None


def _channel_look(slide: Slide, title: str, channel: int) -> dict[str, Any]:
    if slide.channels == 1:
        return {"colormap": "gray"}
    colour = _CHANNEL_COLOURS[channel % len(_CHANNEL_COLOURS)]
    return {"name": f"{title} [{channel + 1}]", "colormap": colour, "blending": "additive"}


def _contrast_limits(slide: Slide) -> list[tuple[float, float]]:
    """From the middle of the coarsest level."""
    level = slide.stored[-1]
    middle = Box(0, 0, 0, 0).shift(level.box.width // 2, level.box.height // 2).grow(512).clip(level.box)
    sample = np.nan_to_num(level.read(middle).reshape(-1, slide.channels).astype(float))
    return [(low, max(high, low + 1)) for low, high in np.quantile(sample, (0, 0.999), axis=0).T.tolist()]
