"""What every peer is given: our network, tissue mask, projection and fusion."""

import argparse
from pathlib import Path

import numpy as np
import torch

from napari_waveseg import load_model, open_slide
from napari_waveseg.arrays import Array, Box
from napari_waveseg.inference.survey import survey
from napari_waveseg.models.inputs import network_input

PATCH, OVERLAP = 1024, 128


def parser(description: str) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("slide", type=Path, help="at the model's pixel size")
    arguments.add_argument("out", type=Path, help="a folder for the mask")
    return arguments


class Task:
    def __init__(self, path: Path) -> None:
        self.model = load_model()
        self.fusion = self.model.info.fusion()
        with open_slide(path) as slide:
            self.grid, _, self.tissue, self._axis = survey(slide, self.model.info.recipe)
        if self.grid.pixel_scale != (1, 1):
            raise SystemExit("The peers are set up only for slides at the model's pixel size.")

    def has_tissue(self, left: int, top: int) -> bool:
        patch = Box.around((left, top, left + PATCH, top + PATCH), self.grid.mask_scale)
        return bool(self.tissue[patch.slices].any())

    def bands(self, pixels: Array) -> Array:
        return network_input(np.ascontiguousarray(pixels), self._axis, self.model.info.recipe)

    def fused(self, probabilities: torch.Tensor) -> Array:
        """From the network's (member, y, x) output for one patch to a (y, x) score."""
        values = (probabilities * 255).round().byte().permute(1, 2, 0).contiguous()
        return self.fusion.score(values.numpy())
