"""How a model's pooled Dice changes with the stain, the JPEG quality and a wrong pixel size.

Usage: python -m benchmarks.robustness MANIFEST [MODEL]     (small images, of validation patients)
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.color import hed_from_rgb, rgb_from_hed

from napari_waveseg import load_model
from napari_waveseg.arrays import Box
from napari_waveseg.cohort.evaluate import evaluate
from napari_waveseg.cohort.manifest import read_manifest


def restain(haematoxylin, eosin):
    """By colour deconvolution, which training does not use."""

    def change(pixels):
        density = -np.log(np.maximum(pixels, 1) / 255) @ hed_from_rgb * (haematoxylin, eosin, 1)
        return np.clip(255 * np.exp(-density @ rgb_from_hed), 0, 255).astype(np.uint8)

    return change


CHANGES = {
    "as it is": {},
    "haematoxylin +30%, eosin −30%": {"change": restain(1.3, 0.7)},
    "haematoxylin −30%, eosin +30%": {"change": restain(0.7, 1.3)},
    "JPEG quality 50": {"quality": 50},
    "pixel size 20% too small": {"size": 0.8},
    "pixel size 20% too large": {"size": 1.2},
}


def changed(case, folder, change=lambda pixels: pixels, quality=None, size=1.0):
    with case.open() as slide:
        path = folder / f"{slide.stem}{'.jpg' if quality else '.tif'}"
        pixels = change(slide.read(Box(0, 0, slide.width, slide.height)))
        Image.fromarray(pixels).save(path, **({"quality": quality} if quality else {}))
        return replace(case, slide=path, mpp=slide.mpp * size)


def main(manifest, model="colon"):
    cases, model, baseline = read_manifest(manifest), load_model(model), None
    for name, how in CHANGES.items():
        with tempfile.TemporaryDirectory() as folder:
            dice = evaluate([changed(case, Path(folder), **how) for case in cases], model).pooled.dice
        baseline = baseline or dice
        print(f"{name:32}{dice:.3f}  {dice - baseline:+.3f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
