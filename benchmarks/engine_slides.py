"""Builds the slides of engine.py where they are missing, and prints their paths, the small image last.

python benchmarks/engine_slides.py FOLDER SCALE
"""

import csv
import os
import sys
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from napari_waveseg.arrays import Array
from napari_waveseg.slides.synthetic import MPP, SyntheticSlide

AVERAGE = (43_443, 28_645)
CROP, CROPS_A_SIDE = 1024, 4


def mosaic(manifest: Path, diagnosis: str) -> Array:
    """A square of crops from the fields of that diagnosis, at the slide's pixel size."""
    with manifest.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["diagnosis"].startswith(diagnosis)]
    crops = []
    for row in rows:
        zoom = float(row["mpp"]) / MPP
        field = cv2.resize(np.asarray(Image.open(manifest.parent / row["slide"])), None, fx=zoom, fy=zoom)
        if min(field.shape[:2]) >= CROP:
            crops.append(field[:CROP, :CROP])
    endless = cycle(crops)
    return np.vstack([np.hstack(list(islice(endless, CROPS_A_SIDE))) for _ in range(CROPS_A_SIDE)])


class RealFieldSlide(SyntheticSlide):
    """The same layout, so that JPEG decoding and tracing cost what they do on real tissue."""

    def textures(self) -> tuple[Array, Array]:
        manifest = Path(os.environ["WAVESEG_DATA"], "glas", "train.csv")
        return mosaic(manifest, "benign"), mosaic(manifest, "malignant")


def main(folder: Path, scale: float) -> None:
    width, height = (round(side * scale) for side in AVERAGE)
    slides = {"synthetic": SyntheticSlide(width, height)}
    if "WAVESEG_DATA" in os.environ:
        slides["real-fields"] = RealFieldSlide(width, height)
    slides["small-image"] = SyntheticSlide(1920, 1280, tissue=0.9, fragments=1)
    folder.mkdir(parents=True, exist_ok=True)
    for name, slide in slides.items():
        path = folder / f"{name}-{slide.box.width}x{slide.box.height}.tif"
        print(path if path.exists() else slide.write(path))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
