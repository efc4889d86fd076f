"""Colour management, for the screen only."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageCms

from napari_waveseg.arrays import Array


def to_srgb(profile: bytes) -> Callable[[Array], Array] | None:
    """The conversion of 8-bit RGB by an ICC profile; None if it is unusable or changes nothing."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), "RGB", "RGB")
    except ImageCms.PyCMSError:
        return None

    def convert(pixels: Array) -> Array:
        return np.array(transform.apply(Image.fromarray(pixels)))

    probe = (np.indices((6, 6, 6)).reshape(3, 6, 36).transpose(1, 2, 0) * 51).astype(np.uint8)
    return convert if np.abs(convert(probe).astype(int) - probe).max() > 1 else None
