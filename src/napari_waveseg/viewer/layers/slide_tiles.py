"""The slide's pixels for the screen, without ever making the GUI wait."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

import cv2
import numpy as np
from cachetools import LRUCache

from napari_waveseg.arrays import Array, Box
from napari_waveseg.slides.slide import Slide

_TILE = 512
_PATIENCE = 0.01  # seconds; what is not read by then is drawn blurred, and again when it arrives
_UNREADABLE_GREY = 128
_Key = tuple[int, Box]


def is_colour(slide: Slide) -> bool:
    return slide.channels == 3 and slide.dtype == np.uint8


class SlideTiles:
    """`arrived` is called from a worker thread when late tiles are in. Without it, reads simply wait."""

    def __init__(self, slide: Slide, arrived: Callable[[], None] | None) -> None:
        self._slide, self._arrived = slide, arrived
        self._blank = 255 if is_colour(slide) else 0
        self._cache: LRUCache[_Key, Array] = LRUCache(160 << 20, getsizeof=lambda tile: tile.nbytes)
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(2, "waveseg-tiles")
        self._requests: dict[_Key, Future[None]] = {}
        self._closed = False
        self.failed: Callable[[Exception], object] = lambda error: None
        """Called from a worker thread for each tile that cannot be read, and so is drawn grey."""

    @property
    def busy(self) -> bool:
        return not all(request.done() for request in self._requests.values())

    def render(self, level: int, box: Box) -> Array:
        extent = Box(0, 0, self._slide.width, self._slide.height).over(2**level)
        tiles = list(box.clip(extent).over(_TILE).times(_TILE).clip(extent).tiles(_TILE))
        if not self._closed:
            self._request([(level, tile) for tile in tiles])
        pixels = np.full((*box.shape, self._slide.channels), self._blank, self._slide.dtype)
        for tile in tiles:
            part = tile.clip(box)
            if not part.empty and (found := self._best_known(level, tile)) is not None:
                pixels[part.within(box)] = found[part.within(tile)]
        return pixels

    def close(self) -> None:
        """Waits for the reads in hand, so that the slide can then be closed."""
        self._closed = True
        self._pool.shutdown(cancel_futures=True)
        with self._lock:
            self._cache.clear()

    def _request(self, keys: list[_Key]) -> None:
        for key in self._requests.keys() - set(keys):
            self._requests.pop(key).cancel()
        with self._lock:
            missing = [key for key in keys if key not in self._cache]
        fresh = {key: self._pool.submit(self._read, key) for key in missing if key not in self._requests}
        self._requests = {key: self._requests.get(key) or fresh[key] for key in missing}
        late = wait(fresh.values(), _PATIENCE if self._arrived else None).not_done
        for request in late:
            request.add_done_callback(self._came_late)

    def _came_late(self, request: Future[None]) -> None:
        if self._arrived and not request.cancelled():
            self._arrived()

    def _read(self, key: _Key) -> None:
        level, tile = key
        try:
            pixels = self._slide.for_display(self._slide.read(tile, (2.0**level,) * 2))
        except Exception as error:  # whatever the cause, it must not look like glass
            self.failed(error)
            pixels = np.full((*tile.shape, self._slide.channels), _UNREADABLE_GREY, self._slide.dtype)
        with self._lock:
            self._cache[key] = pixels

    def _best_known(self, level: int, tile: Box) -> Array | None:
        """The tile, or else its part of a coarser one, enlarged."""
        for steps in range(8):
            part = tile.over(2**steps)
            extent = Box(0, 0, self._slide.width, self._slide.height).over(2 ** (level + steps))
            parent = part.over(_TILE).times(_TILE).clip(extent)
            with self._lock:
                pixels = self._cache.get((level + steps, parent))
            if pixels is not None and not steps:
                return pixels
            if pixels is not None and pixels.dtype == np.uint8:
                return cv2.resize(pixels[part.within(parent)], (tile.width, tile.height)).reshape(
                    *tile.shape, -1
                )
        return None
