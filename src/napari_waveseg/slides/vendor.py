"""Formats that need OpenSlide: Philips, Leica, Ventana, Trestle, MIRAX and DICOM."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_waveseg.arrays import Array, Box
from napari_waveseg.slides.colour import Layout
from napari_waveseg.slides.level import Scale, downsample_of
from napari_waveseg.slides.limits import BadFileError
from napari_waveseg.slides.pixel_size import believable, microns
from napari_waveseg.slides.slide import Slide
from napari_waveseg.slides.source import Source
from napari_waveseg.slides.tiles import CACHE_BYTES, mosaic

if TYPE_CHECKING:
    from openslide import OpenSlide

_GRID = 256
_RGBA = np.empty((0, 0, 4), np.uint8)


class _Handle:
    """OpenSlide fails for good, in every thread, after one bad tile; this opens it anew."""

    def __init__(self, entry: Path, source: Source) -> None:
        self._entry, self.source = entry, source
        self._shared: OpenSlide | None = None

    def _open(self) -> "OpenSlide":
        import openslide

        slide = openslide.OpenSlide(self._entry)
        slide.set_cache(openslide.OpenSlideCache(CACHE_BYTES))
        return slide

    def shared(self) -> "OpenSlide":
        slide = self._shared = self._shared or self._open()
        return slide

    def read(self, corner: tuple[int, int], level: int, size: tuple[int, int]) -> Array:
        from openslide import OpenSlideError

        with suppress(OpenSlideError):
            return np.asarray(self.shared().read_region(corner, level, size))
        self._shared = None
        private = self._open()  # the bad tile may have been another thread's
        pixels = np.asarray(private.read_region(corner, level, size))
        self._shared = private
        return pixels

    def close(self) -> None:
        """Closing under a read would crash; OpenSlide closes itself when its last reader lets go."""
        self._shared = None


@dataclass(frozen=True)
class _VendorLevel:
    handle: _Handle
    index: int
    box: Box
    downsample: Scale
    step: float
    """OpenSlide's own downsample, by which it finds a level-0 position in the level."""

    def read(self, box: Box, blank: float = 0) -> Array:
        """What was never scanned is transparent."""
        with self.handle.source.reading():
            if self.step.is_integer():
                return self._region(box)
            # OpenSlide interpolates by the corner's fraction of a pixel, so the corners must be fixed.
            return mosaic(box, (_GRID, _GRID), self._grid_tile, _RGBA)

    def _grid_tile(self, row: int, column: int) -> Array:
        return self._region(Box(column, row, column + 1, row + 1).times(_GRID))

    def _region(self, box: Box) -> Array:
        corner = (round(box.left * self.step), round(box.top * self.step))
        return self.handle.read(corner, self.index, (box.width, box.height))


def open_vendor(path: Path, entry: Path | None = None, companions: Sequence[Path] = ()) -> Slide:
    """`entry` is the file to give OpenSlide, where `path` is a folder."""
    entry = entry or path
    source = Source(path, [file for file in (entry, *companions) if file.is_file()])
    handle = _Handle(entry, source)
    slide = handle.shared()
    properties, boxes = slide.properties, [Box(0, 0, *size) for size in slide.level_dimensions]
    levels = [
        _VendorLevel(handle, index, box, downsample_of(box, boxes[0]), slide.level_downsamples[index])
        for index, box in enumerate(boxes)
    ]
    return Slide.from_raw(
        path,
        levels,
        Layout(4, _RGBA.dtype, rgb=True, alpha=True, fluorescence=_is_fluorescence(properties)),
        believable(*(microns(properties.get(f"openslide.mpp-{axis}"), "µm") for axis in "xy")),
        origin=(int(properties.get("openslide.bounds-x", 0)), int(properties.get("openslide.bounds-y", 0))),
        companions=tuple(companions),
        icc_profile=slide.color_profile.tobytes() if slide.color_profile else None,
        source=source,
        close=handle.close,
    )


def _is_fluorescence(properties: Mapping[str, str]) -> bool:
    return "FLUORESCEN" in properties.get("mirax.GENERAL.SLIDE_TYPE", "")


def open_mirax(path: Path) -> Slide:
    folder = path.with_suffix("")
    if not (folder / "Slidedat.ini").is_file():
        raise BadFileError(f"its data folder, {folder.name}, is not beside it")
    data = [file for file in sorted(folder.iterdir()) if file.suffix.lower() in (".dat", ".ini")]
    return open_vendor(path, companions=[folder, *(file for file in data if not file.name.startswith("."))])
