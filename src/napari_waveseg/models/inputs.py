"""What the networks see, in training and in inference alike."""

import numpy as np

from napari_waveseg.arrays import Array
from napari_waveseg.models.recipe import Recipe
from napari_waveseg.wavelet.haar import haar
from napari_waveseg.wavelet.projection import Axis, project

PREPROCESSING_VERSION = 1
"""Raise when the same slide would give other maps, so that stored ones are not reused."""
_STRIP = 32  # rows at a time, so that the intermediate arrays stay in the processor's cache


def network_input(pixels: Array, axis: Axis, recipe: Recipe) -> Array:
    """RGB pixels at the working resolution, as (member, y, x) bands of half the size."""
    height, width = pixels.shape[:2]
    offsets = np.array(recipe.offsets, np.float32)[:, None, None]
    scales = np.array(recipe.scales, np.float32)[:, None, None]
    bands = np.empty((len(recipe.members), height // 2, width // 2), np.float32)
    for top in range(0, height, _STRIP):
        strip = haar(project(pixels[top : top + _STRIP], axis))
        np.divide(strip - offsets, scales, out=bands[:, top // 2 : (top + _STRIP) // 2])
    return bands
