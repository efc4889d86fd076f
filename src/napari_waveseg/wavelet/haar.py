"""One level of the orthonormal Haar transform.

LH responds to horizontal edges and HL to vertical ones, as PyWavelets' cH and cV do.
"""

import numpy as np

from napari_waveseg.arrays import Array

BANDS = ("LL", "LH", "HL", "HH")


def _butterfly(a: Array, b: Array, c: Array, d: Array) -> list[Array]:
    """The 2 × 2 transform, which is its own inverse."""
    top, top_step, bottom, bottom_step = a + b, a - b, c + d, c - d
    return [
        (top + bottom) / 2,
        (top - bottom) / 2,
        (top_step + bottom_step) / 2,
        (top_step - bottom_step) / 2,
    ]


def haar(image: Array) -> Array:
    """A float (2h, 2w) image as its four (h, w) bands."""
    return np.stack(_butterfly(image[::2, ::2], image[::2, 1::2], image[1::2, ::2], image[1::2, 1::2]))


def inverse_haar(bands: Array) -> Array:
    image = np.empty((2 * bands.shape[1], 2 * bands.shape[2]), bands.dtype)
    image[::2, ::2], image[::2, 1::2], image[1::2, ::2], image[1::2, 1::2] = _butterfly(*bands)
    return image
