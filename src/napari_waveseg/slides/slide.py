"""One view of every kind of slide and image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from napari_waveseg.arrays import Array, Box
from napari_waveseg.errors import SlideError, UnknownPixelSizeError
from napari_waveseg.slides.identity import fingerprint
from napari_waveseg.slides.level import Level
from napari_waveseg.slides.pixel_size import PixelSize
from napari_waveseg.slides.resample import Scale, read_scaled


@dataclass(eq=False)
class Slide:
    """An open slide. Coordinates are level-0 pixels, x right and y down from the top-left corner."""

    path: Path
    stored: Sequence[Level]
    """The file's own resolutions, finest first. Brightfield colour is always read as 8-bit RGB."""
    pixel_size: PixelSize | None
    refusal: str | None = None
    """Why the image cannot be segmented, as a clause such as "it has 2 channels"."""
    synthetic: bool = False
    close: Callable[[], None] = field(default=lambda: None, repr=False)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def stem(self) -> str:
        return self.path.stem.removesuffix(".ome")

    @property
    def title(self) -> str:
        """The name to show."""
        return f"{self.name} (synthetic)" if self.synthetic else self.name

    @property
    def width(self) -> int:
        return self.stored[0].box.width

    @property
    def height(self) -> int:
        return self.stored[0].box.height

    @property
    def mpp(self) -> float | None:
        return self.pixel_size.mean if self.pixel_size else None

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.path)

    @cached_property
    def levels(self) -> list[Any]:
        """The stored resolutions as lazy dask arrays, finest first."""
        from napari_waveseg.slides.lazy import as_dask  # dask is slow to import

        return [as_dask(level.box, level.read) for level in self.stored]

    def read(self, box: Box, scale: Scale = (1.0, 1.0)) -> Array:
        """A box of the grid whose pixels are `scale` level-0 pixels, as (y, x, channel)."""
        return read_scaled(self.stored, box, scale)

    def require_pixel_size(self) -> PixelSize:
        if self.pixel_size is None:
            raise UnknownPixelSizeError(
                f"{self.name} does not state a usable pixel size: give it in µm per pixel (mpp)."
            )
        return self.pixel_size

    def require_brightfield(self) -> None:
        if self.refusal:
            raise SlideError(f"{self.name} is not a brightfield colour image: {self.refusal}.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
