"""The batch for each training step."""

import cv2
import numpy as np

from napari_waveseg.arrays import Array
from napari_waveseg.models.inputs import network_input
from napari_waveseg.models.recipe import CELL, Recipe
from napari_waveseg.training.augment import glass, pasted, rescanned, restained, wobbled_axis
from napari_waveseg.training.sampling import Sampler


def make_batch(sampler: Sampler, recipe: Recipe, seed: int, step: int) -> tuple[Array, Array]:
    """Bands and tumour shares. They depend only on the seed and the step, so training can resume exactly."""
    random = np.random.default_rng([seed, step])
    side, count = recipe.patches[step % len(recipe.patches)]
    bands, labels = [], []
    for _ in range(count):
        patch = restained(sampler.draw(side, random), random)
        company = random.random()
        if company < 0.4:
            other = glass(side, random) if company < 0.06 else restained(sampler.draw(side, random), random)
            patch = pasted(patch, other, random)
        pixels = rescanned(patch.pixels, random)
        bands.append(network_input(pixels, wobbled_axis(pixels, random), recipe))
        labels.append(cv2.resize(patch.label, (side // CELL,) * 2, interpolation=cv2.INTER_AREA))
    return np.stack(bands), np.stack(labels)[:, None].astype(np.float32) / 255
