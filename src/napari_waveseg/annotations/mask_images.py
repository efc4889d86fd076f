"""The pixels of a mask image, a tile at a time."""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import tifffile
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin

from napari_waveseg.arrays import Array, Box, ceil_div
from napari_waveseg.slides import tiff_file
from napari_waveseg.slides.limits import BadFileError, check_piece, check_size, check_tile
from napari_waveseg.slides.streams import check_stream

_LARGEST_PIECE_BYTES = int(1.3 * 2**30)  # more than a slide's, so that an average slide's mask fits as a PNG
_TILE, _BAND = 1024, 512
_require_room = partial(check_piece, largest=_LARGEST_PIECE_BYTES)
# Image.open would refuse far smaller pictures than a slide's mask, and would hand PostScript to Ghostscript.
_PICTURES: dict[bytes, Callable[[BinaryIO], Image.Image]] = {
    b"\x89PNG": PngImagePlugin.PngImageFile,
    b"\xff\xd8\xff": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
_JPEG_CODECS = (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)

Tiles = Iterator[tuple[Box, Array]]
"""Boxes with their (y, x, channel) pixels. A tile of one value may come as a single pixel."""


class MaskImage(NamedTuple):
    box: Box
    tiles: Callable[[], Tiles]
    lossy: bool
    palette: Array | None
    """The 8-bit colour of each value."""
    description: str = ""


@contextmanager
def open_mask(path: Path) -> Iterator[MaskImage]:
    with path.open("rb") as stream:
        start = stream.peek(4)
        if start.startswith(tiff_file.SIGNATURES):
            with tiff_file.checked_tiff(path) as file:
                yield _from_tiff(file)
        elif kinds := [kind for signature, kind in _PICTURES.items() if start.startswith(signature)]:
            yield _from_picture(kinds[0](stream))
        else:
            raise BadFileError("it is not an image in TIFF, PNG, JPEG or BMP format")


def _from_picture(image: Image.Image) -> MaskImage:
    check_size(whole := Box(0, 0, *image.size), 1)
    _require_room(image.width * image.height * (1 if image.mode in ("1", "L", "P") else 4))

    def tiles() -> Tiles:
        for tile in whole.tiles(_TILE):
            yield tile, np.atleast_3d(np.asarray(image.crop(tile)))

    palette = np.reshape(image.getpalette() or [], (-1, 3)) if image.mode == "P" else None
    return MaskImage(whole, tiles, image.format == "JPEG", palette)


def _from_tiff(file: tifffile.TiffFile) -> MaskImage:
    page = file.pages.first
    check_size(whole := Box(0, 0, page.imagewidth, page.imagelength), page.samplesperpixel)
    if file.series[0].size != page.size or page.imagedepth > 1:
        raise BadFileError("it is a stack of images, and a mask is one image with a value for each class")
    if not len(page.dataoffsets) == len(page.databytecounts) == math.prod(page.chunked):
        raise BadFileError("it is damaged: it does not list the tiles that its size needs")
    if max(map(operator.add, page.dataoffsets, page.databytecounts)) > file.filehandle.size:
        raise BadFileError("it is cut off")
    check_tile((page.tilelength, page.tilewidth), whole)
    if page.is_memmappable:
        tiles = _from_plain_rows
    else:
        tiles = _from_planes if page.shaped[0] > 1 else _from_tiles if page.is_tiled else _from_strips
    palette = None if page.colormap is None else page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
    return MaskImage(
        whole, partial(tiles, page, whole), page.compression in _JPEG_CODECS, palette, page.description
    )


def _cut(pixels: Array, band: Box) -> Tiles:
    for tile in band.tiles(_TILE):
        yield tile, pixels[tile.within(band)]


def _from_plain_rows(page: tifffile.TiffPage, whole: Box) -> Tiles:
    """A memory map would crash if the drive were pulled."""
    file, planes, samples = page.parent.filehandle, page.shaped[0], page.shaped[-1]
    dtype = np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
    row_bytes = page.nbytes // (planes * whole.height)
    for top in range(0, whole.height, _BAND):
        band, parts = Box(0, top, whole.width, top + _BAND).clip(whole), []
        for plane in range(planes):
            file.seek(page.dataoffsets[0] + (plane * whole.height + top) * row_bytes)
            values = file.read_array(dtype, band.width * band.height * samples)
            parts.append(values.reshape(*band.shape, samples))
        yield from _cut(np.concatenate(parts, axis=2), band)


def _from_planes(page: tifffile.TiffPage, whole: Box) -> Tiles:
    _require_room(page.nbytes)
    return _cut(page.asarray(squeeze=False)[:, 0, :, :, 0].transpose(1, 2, 0), whole)


def _from_strips(page: tifffile.TiffPage, whole: Box) -> Tiles:
    _require_room(page.nbytes // len(page.dataoffsets))
    strips: list[Array] = []
    top = bottom = 0
    for index in range(len(page.dataoffsets)):
        rows = min(page.rowsperstrip, whole.height - bottom)
        strip = _decode(page, _stored(page, index), index)[:rows]
        strips.append(np.broadcast_to(strip, (rows, whole.width, strip.shape[2])))
        bottom += rows
        if bottom - top >= _BAND or bottom == whole.height:
            band = np.concatenate(strips) if len(strips) > 1 else strips[0]
            yield from _cut(band, Box(0, top, whole.width, bottom))
            strips, top = [], bottom


def _from_tiles(page: tifffile.TiffPage, whole: Box) -> Tiles:
    height, width = page.tilelength, page.tilewidth
    _require_room(height * width * page.nbytes // (whole.width * whole.height))
    plain: dict[bytes, Array] = {}  # most tiles hold one value, and so the same bytes
    for index in range(len(page.dataoffsets)):
        row, column = divmod(index, ceil_div(whole.width, width))
        tile = Box(column * width, row * height, (column + 1) * width, (row + 1) * height).clip(whole)
        data = _stored(page, index)
        if (pixels := plain.get(data)) is None:
            pixels = _decode(page, data, index)
            if (pixels == pixels[0, 0]).all():
                pixels = plain[data] = pixels[:1, :1].copy()
        yield from [(tile, pixels)] if pixels.shape[:2] == (1, 1) else _cut(pixels, tile)


def _stored(page: tifffile.TiffPage, index: int) -> bytes:
    page.parent.filehandle.seek(page.dataoffsets[index])
    return page.parent.filehandle.read(page.databytecounts[index])


def _decode(page: tifffile.TiffPage, data: bytes, index: int) -> Array:
    check_stream(data, (page.tilelength or page.rowsperstrip, page.tilewidth or page.imagewidth))
    pixels = page.decode(data or None, index, jpegtables=page.jpegtables)[0]
    return np.zeros((1, 1, page.samplesperpixel), page.dtype) if pixels is None else pixels[0]
