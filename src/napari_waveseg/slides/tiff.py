"""Aperio SVS, Hamamatsu NDPI, OME-TIFF and other TIFF files, through tifffile."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import tifffile

from napari_waveseg.arrays import Box
from napari_waveseg.slides import tiff_metadata
from napari_waveseg.slides.level import downsample_of
from napari_waveseg.slides.limits import (
    MOST_CHANNELS,
    MOST_PLANES,
    BadFileError,
    check_piece,
    check_size,
    check_tile_count,
)
from napari_waveseg.slides.slide import Slide
from napari_waveseg.slides.source import Source
from napari_waveseg.slides.synthetic import SYNTHETIC_MARK
from napari_waveseg.slides.tiff_file import checked_tiff
from napari_waveseg.slides.tiff_level import TiffLevel
from napari_waveseg.slides.tiff_plane import Page, TiffPlane
from napari_waveseg.slides.tiles import TileCache
from napari_waveseg.slides.vendor import open_vendor

_NOT_THE_SCAN = ("label", "macro", "thumbnail", "overview")


def open_tiff(path: Path) -> Slide:
    with checked_tiff(path) as file:
        if not _needs_stitching(file):
            return _slide(path, file)
        for page in file.pages:  # OpenSlide ends the process when it cannot allocate a tile
            _check_for_openslide(page.aspage())
    return open_vendor(path)


def _check_for_openslide(page: tifffile.TiffPage) -> None:
    check_size(Box(0, 0, page.imagewidth, page.imagelength), page.samplesperpixel)
    check_piece(4 * page.tilewidth * page.tilelength)
    if max(page.databytecounts, default=0) > page.parent.filehandle.size:
        raise BadFileError("it is cut off or damaged: it lists a tile that is larger than the file")
    check_tile_count(len(page.dataoffsets), math.prod(page.chunked))


def _needs_stitching(file: tifffile.TiffFile) -> bool:
    """Vendors whose tiles overlap, or whose levels are padded or placed by XML."""
    first = file.pages.first
    is_ventana = "<iScan" in str(first.tags.valueof("XMP"))
    is_trestle = first.software.startswith("MedScan")
    return bool(file.is_philips or file.is_scn or is_ventana or is_trestle)


def _slide(path: Path, file: tifffile.TiffFile) -> Slide:
    if not file.series:
        raise BadFileError("it holds no image")
    image = _main_image(file)
    pyramid = _pyramid(file, file.series[image])
    base, ome = file.series[image].keyframe, tiff_metadata.ome_pixels(file, image)
    source_of, tiles = cache(Source), TileCache()
    aperio = file.pages.first.description.startswith("Aperio")
    planes = [
        [TiffPlane(page, source_of(_file_of(page)), tiles, aperio) for page in pages] for pages in pyramid
    ]
    palette = tiff_metadata.palette(base) if len(planes[0]) == 1 else None
    if palette is not None and any(len(palette) < 2 ** pages[0].aspage().bitspersample for pages in pyramid):
        raise BadFileError("it is damaged: its palette has too few colours")
    levels = [TiffLevel(level, downsample_of(level[0].box, planes[0][0].box), palette) for level in planes]
    return Slide.from_raw(
        path,
        levels,
        tiff_metadata.layout(base, len(planes[0]), ome),
        tiff_metadata.pixel_size(base, ome),
        [shortcut for level in reversed(levels) for shortcut in level.shortcuts(tiles)],
        synthetic=SYNTHETIC_MARK in base.description,
        centre_offset_nm=tiff_metadata.centre_offset_nm(base),
        companions=tuple({_file_of(page) for page in pyramid[0] if page.parent is not file}),
        icc_profile=base.iccprofile,
        source=source_of(_file_of(base)),
        close=tiles.clear,
    )


def _file_of(page: Page) -> Path:
    assert page.parent is not None
    return Path(page.parent.filehandle.path)


def _main_image(file: tifffile.TiffFile) -> int:
    """The largest image that is not called a label or the like."""

    def rank(index: int) -> tuple[bool, int]:
        series = file.series[index]
        is_scan = series.name.lower().removesuffix(" image") not in _NOT_THE_SCAN
        return is_scan, series.keyframe.imagewidth * series.keyframe.imagelength

    return max(range(len(file.series)), key=rank)


def _pyramid(file: tifffile.TiffFile, main: tifffile.TiffPageSeries) -> list[list[Page]]:
    """The pages of each level. Only what shows the same picture smaller, in the same way, is a level."""
    candidates = [*main.levels[1:]]
    if main.kind in ("generic", "shaped") and not candidates:  # tifffile took them for separate images
        candidates = [series for series in file.series if series.keyframe.is_tiled]
    levels = [main]
    for series in sorted(candidates, key=lambda series: -series.keyframe.imagewidth):
        if _is_level_below(series.keyframe, levels[-1].keyframe):
            levels.append(series)
    return [_channel_pages(level) for level in levels]


def _is_level_below(page: tifffile.TiffPage, above: tifffile.TiffPage) -> bool:
    ratio = above.imagewidth / max(page.imagewidth, 1)
    rounding = 1.5 * (1 + above.imagelength / above.imagewidth)
    return (
        ratio > 1.2
        and abs(above.imagelength / ratio - page.imagelength) <= rounding
        and (page.samplesperpixel, page.dtype) == (above.samplesperpixel, above.dtype)
        and (page.is_tiled or page.is_reduced or page.is_ndpi or not above.is_tiled)
        and not any(word in page.description.lower().split()[:8] for word in _NOT_THE_SCAN)
    )


def _channel_pages(series: tifffile.TiffPageSeries) -> list[Page]:
    """The page of each channel, at the middle focal plane and the first time point."""
    stacked = {axis: size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS"}
    if len(series) == 1:
        stacked = {}
    if len(series) > MOST_PLANES or stacked.get("C", 1) > MOST_CHANNELS:
        raise BadFileError(f"it claims more than {MOST_CHANNELS} channels or {MOST_PLANES:,} planes")
    place = tuple(slice(None) if axis == "C" else size // 2 * (axis == "Z") for axis, size in stacked.items())
    numbers = np.arange(len(series)).reshape(list(stacked.values()))[place]
    pages: Sequence[Page | None] = [series[int(number)] for number in np.ravel(numbers)]
    if any(page is None for page in pages):
        raise BadFileError("some of its planes are missing, or lie in a file that is not beside it")
    return [page for page in pages if page is not None]
