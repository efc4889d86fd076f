"""Choosing the reader for a file."""

from pathlib import Path

from napari_waveseg.files import StrPath
from napari_waveseg.slides.picture import open_picture
from napari_waveseg.slides.pixel_size import given
from napari_waveseg.slides.slide import Slide
from napari_waveseg.slides.tiff import open_tiff

SLIDE_SUFFIXES = (".svs", ".tif", ".tiff", ".png", ".jpg", ".jpeg")


def open_slide(path: StrPath, mpp: float | tuple[float, float] | None = None) -> Slide:
    """Opens a slide lazily. `mpp`, in µm per pixel, overrides the file's own pixel size."""
    path = Path(path)
    slide = open_tiff(path) if path.suffix.lower() in (".svs", ".tif", ".tiff") else open_picture(path)
    if mpp is not None:
        slide.pixel_size = given(mpp)
    return slide
