"""Reading and writing annotation files of any supported format."""

from pathlib import Path

import numpy as np
from PIL import Image

from napari_waveseg.annotations.region import Annotations, Region
from napari_waveseg.annotations.tracing import trace_pixels
from napari_waveseg.files import StrPath
from napari_waveseg.slides.slide import Slide


def read_annotations(path: StrPath, slide: Slide | None = None) -> Annotations:
    mask = np.asarray(Image.open(Path(path)).convert("L")) > 127
    return Annotations([Region(polygon, source="user") for polygon in trace_pixels(mask)])
