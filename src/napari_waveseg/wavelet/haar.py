"""One level of the orthonormal Haar transform.

LH responds to horizontal edges and HL to vertical ones, as PyWavelets' cH and cV do.
"""

import cv2
import numpy as np

from napari_waveseg.arrays import Array

BANDS = ("LL", "LH", "HL", "HH")


def haar(image: Array, out: Array | None = None) -> Array:
    """A float (2h, 2w) image as its four (h, w) bands."""
    height, width = len(image) // 2, image.shape[1] // 2
    left, right = cv2.split(image.reshape(2 * height, width, 2))  # several times faster than a strided view
    bands = np.empty((4, height, width), image.dtype) if out is None else out
    return _butterfly(left[::2], right[::2], left[1::2], right[1::2], bands)


def inverse_haar(bands: Array) -> Array:
    height = bands.shape[1]
    corners = _butterfly(bands[0], bands[1], bands[2], bands[3], np.empty_like(bands))
    return np.stack([cv2.merge(list(pair)) for pair in (corners[:2], corners[2:])], 1).reshape(2 * height, -1)


def _butterfly(a: Array, b: Array, c: Array, d: Array, out: Array) -> Array:
    """The 2 × 2 transform, which is its own inverse."""
    top, top_step, bottom, bottom_step = a + b, a - b, c + d, c - d
    np.add(top, bottom, out=out[0])
    np.subtract(top, bottom, out=out[1])
    np.add(top_step, bottom_step, out=out[2])
    np.subtract(top_step, bottom_step, out=out[3])
    out *= 0.5
    return out
