"""The layers that lie over a slide: what each is called, how it looks and when it is drawn again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from napari.utils import Colormap

from napari_waveseg.maps.grid import Grid
from napari_waveseg.slides.level import Scale
from napari_waveseg.viewer.layers.lazy_layer import ANALYSIS_KEY, Image, Placement, Render, lazy_layer
from napari_waveseg.viewer.layers.map_views import MapViews
from napari_waveseg.viewer.layers.outline_views import FINER, PALETTE, Ink, OutlineViews
from napari_waveseg.viewer.state.desk import Desk
from napari_waveseg.wavelet.haar import BANDS

FUSION, OUTLINES, ERRORS = "WWE", "Outlines", "Missed (orange), over-called (blue)"
OTHER, UNREADABLE = "Other model", "Unreadable"
BAND_IMAGES = tuple(f"{band} image" for band in BANDS)

# Clear where tumour is unlikely, then through colours that H&E lacks and that brighten steadily.
_HEAT = Colormap(
    [
        (0.1, 0.2, 0.6, 0),
        (0.1, 0.3, 0.7, 0),
        (0.05, 0.35, 0.9, 0.7),
        (0, 0.7, 0.7, 0.9),
        (0.1, 1, 0.45, 1),
        (0.1, 1, 0.45, 1),
    ],
    controls=[0, 0.1, 0.3, 0.5, 0.8, 1],
    name="waveseg heat",
)
_OTHER_HEAT = Colormap(
    [(1, 0.5, 0, 0), (1, 0.5, 0, 0), (1, 0.5, 0, 1)], controls=[0, 0.1, 1], name="waveseg other"
)
_INKS = Colormap(
    np.array([PALETTE[ink] for ink in Ink]) / 255,
    controls=np.linspace(0, 1, len(Ink) + 1),
    interpolation="zero",
    name="waveseg inks",
)


@dataclass
class Overlays:
    """Makes the layers for one slide, grid and placement."""

    desk: Desk
    grid: Grid
    members: tuple[str, ...]
    placement: Placement

    def __post_init__(self) -> None:
        maps, outlines = MapViews(self.desk), OutlineViews(self.desk, self.grid.pixel_scale)
        self._makers: dict[str, Callable[[str], Image]] = {
            **{
                name: partial(self._band, partial(maps.band, index), index)
                for index, name in enumerate(BAND_IMAGES if self.members == BANDS else ())
            },
            **{
                name: partial(self._heat, partial(maps.member, index), False)
                for index, name in enumerate(self.members)
            },
            FUSION: partial(self._heat, maps.fusion, True),
            OTHER: partial(self._other, maps.other),
            ERRORS: partial(self._inked, outlines.errors, outlines.step),
            UNREADABLE: partial(self._inked, outlines.unreadable, outlines.step),
            OUTLINES: partial(self._inked, outlines.outlines, outlines.step),
        }

    @property
    def names(self) -> list[str]:
        """From the bottom up."""
        return list(self._makers)

    def make(self, name: str) -> Image:
        layer, analysis = self._makers[name](name), self.desk.current
        layer.metadata[ANALYSIS_KEY] = lambda: analysis
        return layer

    def _heat(self, render: Render, visible: bool, name: str) -> Image:
        look: dict[str, Any] = {
            "colormap": _HEAT,
            "contrast_limits": (0, 255),
            "opacity": 0.45,
            "visible": visible,
        }
        return lazy_layer(
            self.grid.pixels,
            render,
            detail=0.5,
            name=name,
            **look,
            **self.placement.for_layer(self.grid.pixel_scale),
        )

    def _other(self, render: Render, name: str) -> Image:
        other = self.desk.comparison.other
        assert other
        look: dict[str, Any] = {"colormap": _OTHER_HEAT, "contrast_limits": (0, 255), "opacity": 0.45}
        grid = other.maps.grid
        return lazy_layer(
            grid.pixels,
            render,
            detail=0.5,
            name=other.title,
            **look,
            **self.placement.for_layer(grid.pixel_scale),
        )

    def _inked(self, render: Render, step: Scale, name: str) -> Image:
        look: dict[str, Any] = {"colormap": _INKS, "contrast_limits": (-0.5, len(Ink) - 0.5)}
        extent = self.grid.pixels.times(2**FINER)
        return lazy_layer(extent, render, detail=0.65, name=name, **look, **self.placement.for_layer(step))

    def _band(self, render: Render, index: int, name: str) -> Image:
        look: dict[str, Any] = {
            "colormap": "gray" if index else "gray_r",
            "contrast_limits": (-2, 2.5),
            "visible": not index,
        }
        step = (self.grid.pixel_scale[0] * 2, self.grid.pixel_scale[1] * 2)
        extent = self.grid.pixels.over(2)
        return lazy_layer(
            extent, render, dtype=np.float32, detail=0.5, name=name, **look, **self.placement.for_layer(step)
        )
