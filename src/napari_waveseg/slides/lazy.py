"""Array faces for things that are read by the box."""

from collections.abc import Callable
from typing import Any

import numpy as np

from napari_waveseg.arrays import Array, Box


class LazyImage:
    """An array-like of (y, x) or (y, x, channel) that reads only what is sliced, and caches nothing."""

    def __init__(self, shape: tuple[int, ...], dtype: Any, read: Callable[[Box], Array]) -> None:
        self.shape, self.dtype, self.ndim = shape, np.dtype(dtype), len(shape)
        self.size = int(np.prod(shape))
        self._read = read

    def __getitem__(self, key: Any) -> Array:
        keys = self._per_axis(key)
        rows, columns, rest = keys[0], keys[1], keys[2:]
        (top, bottom, row_pick), (left, right, column_pick) = (
            _span(rows, self.shape[0]),
            _span(columns, self.shape[1]),
        )
        box = Box(left, top, right, bottom)
        pixels = np.empty((*box.shape, *self.shape[2:]), self.dtype) if box.empty else self._read(box)
        return pixels[row_pick, column_pick, *rest]

    def _per_axis(self, key: Any) -> list[Any]:
        keys = list(key) if isinstance(key, tuple) else [key]
        at = next((index for index, part in enumerate(keys) if part is Ellipsis), len(keys))
        before, after = keys[:at], keys[at + 1 :]
        return before + [slice(None)] * (self.ndim - len(before) - len(after)) + after

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)


def _span(key: int | slice, length: int) -> tuple[int, int, int | slice]:
    """The start and stop to read along an axis, and what to take of that."""
    chosen = range(length)[key]
    if isinstance(chosen, int):
        return chosen, chosen + 1, 0
    first, last = sorted((chosen[0], chosen[-1])) if chosen else (0, -1)
    return first, last + 1, slice(None, None, chosen.step)


def as_dask(extent: Box, read: Callable[[Box], Array], channels: int = 3, dtype: Any = np.uint8) -> Any:
    import dask.array  # slow to import

    image = LazyImage((*extent.shape, channels), dtype, read)
    return dask.array.from_array(image, chunks=(1024, 1024, -1), name=False, meta=np.empty((0, 0, 0), dtype))
