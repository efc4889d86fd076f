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
        key = key if isinstance(key, tuple) else (key,)
        rows, columns, *rest = (*key, *[slice(None)] * (self.ndim - len(key)))
        top, bottom, row_step = rows.indices(self.shape[0])
        left, right, column_step = columns.indices(self.shape[1])
        box = Box(left, top, max(left, right), max(top, bottom))
        pixels = np.empty((*box.shape, *self.shape[2:]), self.dtype) if box.empty else self._read(box)
        return pixels[(slice(None, None, row_step), slice(None, None, column_step), *rest)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)


def as_dask(extent: Box, read: Callable[[Box], Array], channels: int = 3, dtype: Any = np.uint8) -> Any:
    import dask.array

    image = LazyImage((*extent.shape, channels), dtype, read)
    return dask.array.from_array(image, chunks=(1024, 1024, -1), name=False, meta=np.empty((0, 0, 0), dtype))
