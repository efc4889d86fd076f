"""Plain PNG and JPEG images."""

from pathlib import Path

import numpy as np
from PIL import Image

from napari_waveseg.slides.level import ArrayLevel
from napari_waveseg.slides.slide import Slide


def open_picture(path: Path) -> Slide:
    with Image.open(path) as image:
        return Slide(path, [ArrayLevel(np.asarray(image.convert("RGB")))], None)
