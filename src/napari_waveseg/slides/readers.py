"""Choosing the reader for a file, and finding the slides in a folder."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from natsort import natsorted, ns

from napari_waveseg.errors import SlideError, WavesegError
from napari_waveseg.files import StrPath
from napari_waveseg.slides import dicom, ome_zarr, tiff_file
from napari_waveseg.slides.causes import cause_of
from napari_waveseg.slides.limits import BadFileError
from napari_waveseg.slides.mirax import open_mirax
from napari_waveseg.slides.picture import open_jpeg, open_png
from napari_waveseg.slides.pixel_size import Mpp, given
from napari_waveseg.slides.slide import Slide
from napari_waveseg.slides.tiff import open_tiff


class Reader(NamedTuple):
    suffixes: str
    accepts: Callable[[Path], object]
    open: Callable[[Path], Slide]


def _starts_with(*signatures: bytes) -> Callable[[Path], bool]:
    def accepts(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(8).startswith(signatures)

    return accepts


_is_tiff = _starts_with(*tiff_file.SIGNATURES)

# The first to accept a path reads it. A .mrxs file is a JPEG preview, and DICOM may pass for TIFF too.
READERS = (
    Reader(".zarr", ome_zarr.metadata_files, ome_zarr.open_ome_zarr),
    Reader(".dcm .dicom", lambda path: path.is_dir() or dicom.is_dicom(path), dicom.open_dicom),
    Reader(".svs .tif .tiff .btf .tf2 .tf8 .qptiff .ndpi .scn .bif", _is_tiff, open_tiff),
    Reader(".mrxs", lambda path: path.suffix.lower() == ".mrxs", open_mirax),
    Reader(".png", _starts_with(b"\x89PNG"), open_png),
    Reader(".jpg .jpeg", _starts_with(b"\xff\xd8\xff"), open_jpeg),
)
SLIDE_SUFFIXES = tuple(suffix for reader in READERS for suffix in reader.suffixes.split())
MASK_ENDING = re.compile(r"[._\- ]mask(\.ome)?$", re.IGNORECASE)
"""Of a file's stem. Only that tells another tool's mask from a slide."""


def open_slide(path: StrPath, mpp: Mpp | None = None) -> Slide:
    """Opens a slide lazily. `mpp`, in µm per pixel, overrides the file's own pixel size."""
    if re.match(r"[a-z][a-z\d]+:[/\\]", os.fspath(path), re.IGNORECASE):
        raise SlideError(f"{os.fspath(path)} cannot be opened: it is a web address, not a local file.")
    pixel_size = None if mpp is None else given(mpp)
    path = Path(path)
    path = path.resolve() if path.name in ("", "..") else path
    try:
        slide = _reader_for(path).open(path)
    except WavesegError:
        raise
    except Exception as error:  # a damaged header can raise anything in a parser
        raise SlideError(f"{path.name} cannot be opened: {cause_of(error)}.") from error
    if pixel_size:
        slide.pixel_size, slide.pixel_size_given = pixel_size, True
    return slide


def _reader_for(path: Path) -> Reader:
    size = path.stat().st_size
    if not path.is_dir() and not (size and path.is_file()):
        raise BadFileError("it is empty")
    for reader in READERS:
        if reader.accepts(path):
            return reader
    raise BadFileError("it is not a slide or image of a known format")


def is_slide(path: StrPath) -> bool:
    """Whether a path looks like one slide: a file by its name, a folder by what it holds."""
    path = Path(path)
    with suppress(OSError):
        if not path.is_dir():
            return path.suffix.lower() in SLIDE_SUFFIXES or dicom.may_be_dicom(path)
        if path.suffix == ".waveseg":
            return False
        if ome_zarr.metadata_files(path):
            return True
        return len(dicom.series_in(path)) == 1 and not any(map(_is_other_scan, path.iterdir()))
    return False


def _is_other_scan(path: Path) -> bool:
    """Beside a DICOM series, a plain picture is taken for its preview."""
    return path.suffix.lower() in set(SLIDE_SUFFIXES) - {".dcm", ".dicom", ".png", ".jpg", ".jpeg"}


def slides_in(folder: StrPath) -> list[Path]:
    """The slides directly in a folder, in natural order, without masks; loose DICOM by its largest file."""
    folder = Path(folder)
    series = dicom.series_in(folder)
    in_a_series = {file for files in series for file in files}
    others = [path for path in folder.iterdir() if not path.name.startswith(".") and path not in in_a_series]
    slides = [path for path in others if is_slide(path) and not MASK_ENDING.search(path.stem)]
    slides += [files[0] for files in series]
    return natsorted(sorted(slides), key=lambda path: path.name, alg=ns.IGNORECASE | ns.PATH)
