"""Turns the texture tiles and synthetic tissue into training-only manifests."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

from napari_waveseg.annotations.raster import rasterise
from napari_waveseg.slides.synthetic import MPP, SyntheticSlide

# `complex` is left out: it may hold tumour cells.
CLASSES = ("tumor", "stroma", "lympho", "debris", "mucosa", "adipose", "empty")
GREY_MPP, COLOUR_MPP = 1.16, 0.495


def texture_manifest(textures: Path, work: Path) -> Path:
    """Each class as sheets of whole tiles, labelled all tumour or none."""
    random = np.random.default_rng(0)
    rows = []
    for name in CLASSES:
        label = "all" if name == "tumor" else "none"
        Image.open(textures / "grey" / f"{name}.jpg").convert("RGB").save(work / f"{name}-grey.tif")
        tiles = [np.asarray(Image.open(path)) for path in sorted((textures / "colour").glob(f"{name}_*.jpg"))]
        sheet = [
            np.hstack([np.rot90(tiles[random.integers(len(tiles))], random.integers(4)) for _ in range(8)])
            for _ in range(8)
        ]
        Image.fromarray(np.vstack(sheet)).save(work / f"{name}-colour.tif")
        rows += [(f"{name}-grey.tif", label, GREY_MPP), (f"{name}-colour.tif", label, COLOUR_MPP)]
    return _write(work / "textures.csv", rows)


def synthetic_manifest(work: Path) -> Path:
    """Drawn tissue, so that the demo shows something. The demo's own seed is not among these."""
    rows = []
    for seed in (101, 102, 103):
        slide = SyntheticSlide(3072, 3072, seed, tissue=0.7, fragments=1)
        slide.write(work / f"synthetic-{seed}.tif")
        Image.fromarray(rasterise(slide.tumour(), slide.box)).convert("L").save(
            work / f"synthetic-{seed}.png"
        )
        rows.append((f"synthetic-{seed}.tif", f"synthetic-{seed}.png", MPP))
    return _write(work / "synthetic.csv", rows)


def _write(path: Path, rows: list[tuple[str, str, float]]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [("slide", "annotation", "mpp", "split"), *[(*row, "train") for row in rows]]
        )
    return path
