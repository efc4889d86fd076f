"""The screen: a tiny network that finds ink, bubbles, folds, blur and dust."""

from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from napari_waveseg.arrays import Array

SCREEN_FILE = Path(__file__).with_name("bundled") / "screen.onnx"
SCREEN_MPP = 2.0
SQUARE = 8
"""Pixels a side in the squares that it judges."""
_SIGHT, _MARGIN = 6, 3
REACH = _SIGHT + _MARGIN
"""How many squares away a pixel can still change a verdict."""
_SURE = 0.97  # dark epithelium in pale stroma resembles a fold, and hiding tumour is the worse mistake
_FEWEST_VOTES = 4
_NEARBY = (np.hypot(*np.ogrid[-_MARGIN : _MARGIN + 1, -_MARGIN : _MARGIN + 1]) < _MARGIN + 0.7).view(np.uint8)
_DENSITY = (np.log(np.arange(256, dtype=np.float32) + 24) - 5) * 2


def screen_input(pixels: Array) -> Array:
    """From RGB to (channel, y, x): the colours and the fine detail, as logarithms, since stains multiply."""
    red, green, blue = (cv2.LUT(plane, _DENSITY) for plane in cv2.split(pixels))
    detail = np.log(np.abs(cv2.Laplacian(red + green, cv2.CV_32F)) + np.float32(0.05))
    return np.stack([red, green, blue, detail])


def find_artefacts(pixels: Array) -> Array:
    """Which squares of an RGB image at about SCREEN_MPP lie under an artefact, or near enough to mislead."""
    (probabilities,) = _session().run(None, {"pixels": screen_input(pixels)[None]})
    sure = (probabilities[0, 0] > _SURE).view(np.uint8)
    return cv2.filter2D(sure, -1, _NEARBY, borderType=cv2.BORDER_CONSTANT) >= _FEWEST_VOTES


@cache
def _session() -> Any:
    import onnxruntime  # slow to import

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each lane of a run screens its own window
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(SCREEN_FILE.read_bytes(), options, ["CPUExecutionProvider"])
