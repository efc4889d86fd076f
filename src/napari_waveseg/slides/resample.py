"""Reading a pyramid at any scale."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from napari_waveseg.arrays import Array, Box
from napari_waveseg.slides.level import Level
from napari_waveseg.slides.level import Scale as Scale

_LARGEST_READ = 4096  # source pixels a side, so that memory does not depend on the scale
_OPENCV_TYPES = (np.uint8, np.uint16, np.int16, np.float32)


def read_scaled(levels: Sequence[Level], box: Box, scale: Scale) -> Array:
    """A box of the grid whose pixels are `scale` level-0 pixels; past the edge, the edge repeats.

    A pixel's value does not depend on the box that it was asked in.
    """
    level = _coarsest_sufficient(levels, scale)
    ratio = (scale[0] / level.downsample[0], scale[1] / level.downsample[1])
    step = max(1, int(_LARGEST_READ / max(*ratio, 1)))
    if max(box.shape) <= step:
        return _resample(level, box, ratio)
    pixels: Array | None = None
    for part in box.tiles(step):
        piece = _resample(level, part, ratio)
        if pixels is None:
            pixels = np.empty((*box.shape, piece.shape[2]), piece.dtype)
        pixels[part.within(box)] = piece
    assert pixels is not None
    return pixels


def _coarsest_sufficient(levels: Sequence[Level], scale: Scale) -> Level:
    """Of equals, the first. A level within 1% will do, as scanners' pixel sizes are never round."""
    sufficient = [
        level
        for level in levels
        if all(have <= want * 1.01 for have, want in zip(level.downsample, scale, strict=True))
    ]
    return max(sufficient, key=lambda level: round(level.downsample[0], 1), default=levels[0])


def _resample(level: Level, box: Box, ratio: Scale) -> Array:
    """Averages whole blocks of pixels, then interpolates what is left of the ratio."""
    block = (max(1, int(ratio[0] + 1e-6)), max(1, int(ratio[1] + 1e-6)))
    rest_x, rest_y = ratio[0] / block[0], ratio[1] / block[1]
    if math.isclose(rest_x, 1) and math.isclose(rest_y, 1):
        return _averaged(level, box, block)
    source = Box(
        int(box.left * rest_x), int(box.top * rest_y), int(box.right * rest_x), int(box.bottom * rest_y)
    ).grow(3)
    to_source = np.array(
        [
            [rest_x, 0, (box.left + 0.5) * rest_x - 0.5 - source.left],
            [0, rest_y, (box.top + 0.5) * rest_y - 0.5 - source.top],
        ]
    )
    kernel = cv2.INTER_CUBIC if min(rest_x, rest_y) < 0.9 else cv2.INTER_LINEAR
    size, flags = (box.width, box.height), kernel | cv2.WARP_INVERSE_MAP
    return _by_opencv(
        _averaged(level, source, block), lambda part: cv2.warpAffine(part, to_source, size, flags=flags)
    )


def _averaged(level: Level, box: Box, block: tuple[int, int]) -> Array:
    source = Box(box.left * block[0], box.top * block[1], box.right * block[0], box.bottom * block[1])
    pixels = read_extended(level, source)
    return pixels if block == (1, 1) else shrink(pixels, box)


def shrink(pixels: Array, to: Box) -> Array:
    return _by_opencv(
        pixels, lambda part: cv2.resize(part, (to.width, to.height), interpolation=cv2.INTER_AREA)
    )


def _by_opencv(pixels: Array, transform: Callable[[Array], Array]) -> Array:
    """OpenCV takes few types and four channels at most, and drops a lone channel's axis."""
    if pixels.dtype not in _OPENCV_TYPES:
        return _by_opencv(pixels.astype(np.float32), transform).astype(pixels.dtype)
    parts = [
        np.atleast_3d(transform(pixels[..., first : first + 4])) for first in range(0, pixels.shape[2], 4)
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)


def read_extended(level: Level, box: Box) -> Array:
    """Like `level.read`, for a box that may reach or lie past the edge."""
    whole = level.box
    left, top = min(max(box.left, 0), whole.right - 1), min(max(box.top, 0), whole.bottom - 1)
    inside = Box(
        left, top, max(left + 1, min(box.right, whole.right)), max(top + 1, min(box.bottom, whole.bottom))
    )
    pixels = level.read(inside)
    if inside == box:
        return pixels
    before_x = min(max(inside.left - box.left, 0), box.width - 1)
    before_y = min(max(inside.top - box.top, 0), box.height - 1)
    after_x, after_y = box.width - inside.width - before_x, box.height - inside.height - before_y
    return np.pad(pixels, ((before_y, after_y), (before_x, after_x), (0, 0)), mode="edge")
