"""One stored resolution of a slide, as a reader offers it."""

from dataclasses import dataclass
from typing import Protocol

from napari_waveseg.arrays import Array, Box


class Level(Protocol):
    @property
    def box(self) -> Box:
        """The level's extent, in its own pixels."""

    @property
    def downsample(self) -> tuple[float, float]:
        """Level-0 pixels to one of this level's, in x and in y."""

    def read(self, box: Box) -> Array:
        """The (y, x, channel) pixels of a box inside the level. Safe from several threads.

        Raises UnreadableRegionError where the data are damaged.
        """


@dataclass(frozen=True)
class ArrayLevel:
    """A level that is in memory."""

    pixels: Array
    downsample: tuple[float, float] = (1.0, 1.0)

    @property
    def box(self) -> Box:
        return Box.of(self.pixels)

    def read(self, box: Box) -> Array:
        return self.pixels[box.slices]
