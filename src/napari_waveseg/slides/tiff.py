"""Aperio SVS and other TIFF files, through tifffile."""

import re
import threading
from pathlib import Path

import numpy as np
import tifffile
from cachetools import LRUCache

from napari_waveseg.arrays import Array, Box, ceil_div
from napari_waveseg.errors import SlideError, UnreadableRegionError
from napari_waveseg.slides.pixel_size import PixelSize, believable
from napari_waveseg.slides.slide import Slide
from napari_waveseg.slides.synthetic import SYNTHETIC_MARK

_MICRONS_IN = {2: 25400.0, 3: 10000.0}


class TiffLevel:
    def __init__(self, page: tifffile.TiffPage, base: tifffile.TiffPage, lock: threading.Lock) -> None:
        self._page, self._lock = page, lock
        self._cache: LRUCache[int, Array] = LRUCache(48 << 20, getsizeof=lambda tile: tile.nbytes)
        self.box = Box(0, 0, page.imagewidth, page.imagelength)
        ratio = base.imagewidth / page.imagewidth
        whole = abs(base.imagewidth / round(ratio) - page.imagewidth) <= 1
        self.downsample = (
            (float(round(ratio)),) * 2 if whole else (ratio, base.imagelength / page.imagelength)
        )

    def read(self, box: Box) -> Array:
        height, width = self._page.chunks[:2]
        across = ceil_div(self.box.width, width)
        pixels = np.empty((*box.shape, self._page.samplesperpixel), self._page.dtype)
        for row in range(box.top // height, ceil_div(box.bottom, height)):
            for column in range(box.left // width, ceil_div(box.right, width)):
                tile = Box(column * width, row * height, (column + 1) * width, (row + 1) * height)
                part = tile.clip(box)
                pixels[part.within(box)] = self._tile(row * across + column)[part.within(tile)]
        return pixels

    def _tile(self, index: int) -> Array:
        page = self._page
        with self._lock:
            if (tile := self._cache.get(index)) is not None:
                return tile
            page.parent.filehandle.seek(page.dataoffsets[index])
            data = page.parent.filehandle.read(page.databytecounts[index])
        try:
            decoded = page.decode(data, index, jpegtables=page.jpegtables)[0]
        except Exception as error:
            raise UnreadableRegionError(f"{page.parent.filename} has a damaged tile ({error}).") from error
        assert decoded is not None
        with self._lock:
            self._cache[index] = decoded[0]
        return decoded[0]


def open_tiff(path: Path) -> Slide:
    file = tifffile.TiffFile(path)
    pages = [level.keyframe for level in file.series[0].levels]
    base = pages[0]
    if any(max(np.add(page.dataoffsets, page.databytecounts)) > file.filehandle.size for page in pages):
        raise SlideError(f"{path.name} is cut off.")
    lock = threading.Lock()
    return Slide(
        path,
        [TiffLevel(page, base, lock) for page in pages],
        _pixel_size(base),
        refusal=None if base.samplesperpixel == 3 else f"it has {base.samplesperpixel} channels",
        synthetic=SYNTHETIC_MARK in base.description,
        close=file.close,
    )


def _pixel_size(page: tifffile.TiffPage) -> PixelSize | None:
    if stated := re.search(r"\|MPP = ([\d.]+)", page.description):
        return believable(float(stated[1]), float(stated[1]))
    microns, (x, y) = _MICRONS_IN.get(page.resolutionunit), page.resolution
    return believable(microns / x, microns / y) if microns and x and y else None
