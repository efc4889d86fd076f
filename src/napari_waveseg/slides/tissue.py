"""Where the tissue is: a closed, filled mask from low resolution."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from napari_waveseg.arrays import Array, Box
from napari_waveseg.errors import UnreadableRegionError
from napari_waveseg.slides.resample import Scale
from napari_waveseg.slides.slide import Slide

MASK_MPP = 16.0
_USUAL_GLASS = 245
_CLOSING_UM = 110
_LARGEST_HOLE_MM2 = 4.0  # lumens and fat; a ring of tissue around more than this holds glass
_LARGEST_BAY_MM2 = 0.15  # a lumen that the image's edge cuts open
_BLOCK = 256


@dataclass(frozen=True)
class Overview:
    pixels: Array
    unreadable: Array


def find_tissue(slide: Slide, scale: Scale) -> Array:
    """The tissue mask on the grid of `scale` level-0 pixels, which should be about MASK_MPP µm.

    What cannot be read at low resolution counts as tissue, so that it is looked at or reported.
    """
    overview = _read_overview(slide, scale)
    return _closed_and_filled(stained(overview.pixels)) | overview.unreadable


def _read_overview(slide: Slide, scale: Scale) -> Overview:
    extent = Box(0, 0, math.ceil(slide.width / scale[0]), math.ceil(slide.height / scale[1]))
    overview = Overview(np.full((*extent.shape, 3), 255, np.uint8), np.zeros(extent.shape, bool))

    def fill(box: Box, size: int) -> None:
        for part in box.tiles(size):
            try:
                overview.pixels[part.slices] = slide.read(part, scale)
            except UnreadableRegionError:
                if size > 16:
                    fill(part, size // 4)
                else:
                    overview.unreadable[part.slices] = True

    fill(extent, _BLOCK)
    return overview


def glass_colour(pixels: Array) -> Array:
    """The commonest bright, unstained colour; an image that holds none gets a usual one."""
    step = max(1, math.isqrt(pixels.size // 3 // 250_000))
    sample = pixels[::step, ::step].reshape(-1, 3).astype(np.int16)
    red, green, blue = sample.T
    unstained = (
        (sample.min(axis=1) > 170) & (np.minimum(red, blue) - green < 8) & (np.ptp(sample, axis=1) < 30)
    )
    # Pure white is what scanners write where they did not scan, and may outnumber the real glass.
    scanned = unstained & (sample.min(axis=1) < 254)
    if scanned.mean() < 0.02:
        return np.full(3, _USUAL_GLASS, np.int16)
    commonest = np.convolve(np.bincount(green[scanned], minlength=256), np.ones(5), "same").argmax()
    return np.median(sample[scanned & (np.abs(green - commonest) <= 2)], axis=0).astype(np.int16)


def stained(pixels: Array) -> Array:
    """Pixels that are darker or pinker than the glass, and are not ink."""
    glass = glass_colour(pixels)
    has_colour = bool((pixels[::3, ::3, 0] != pixels[::3, ::3, 1]).any())
    mask = np.empty(pixels.shape[:2], bool)
    for box in Box.of(pixels).tiles(512):
        red, green, blue = (
            level - channel.astype(np.int16)
            for level, channel in zip(glass, cv2.split(pixels[box.slices]), strict=True)
        )
        # Both stains absorb green most; green and blue ink absorb red most, and black ink all alike.
        tinted = (green > 4) & (green - np.maximum(red, blue) > 4)
        coloured_ink = red - green > 8
        black_ink = (green > 120) & (np.maximum(np.abs(green - red), np.abs(green - blue)) < 12)
        mask[box.slices] = ((green > 16) | tinted) & ~coloured_ink & ~(black_ink & has_colour)
    return mask


def _closed_and_filled(mask: Array) -> Array:
    width = round(_CLOSING_UM / MASK_MPP) | 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    closed = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, disc)
    if not closed.any():
        return closed.view(bool)
    _, gaps, stats, _ = cv2.connectedComponentsWithStats(1 - closed, connectivity=4)
    left, top, across, down, area = stats.T
    at_edge = (left == 0) | (top == 0) | (left + across == mask.shape[1]) | (top + down == mask.shape[0])
    largest_bay = min(_LARGEST_BAY_MM2 * 1e6 / MASK_MPP**2, closed.sum() / 2)
    is_tissue = area <= np.where(at_edge, largest_bay, _LARGEST_HOLE_MM2 * 1e6 / MASK_MPP**2)
    is_tissue[0] = True
    return is_tissue[gaps]
