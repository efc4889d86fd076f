"""Telling stain from glass, ink and dirt in an overview."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from napari_waveseg.arrays import Array

_WHITE = (255.0, 255.0, 255.0)
_SAMPLE_PIXELS = 100_000
REACH = 6
"""How far from a pixel `classify` looks."""


@dataclass(frozen=True)
class Lighting:
    glass: tuple[float, ...]
    has_colour: bool

    @classmethod
    def of(cls, overview: Array) -> "Lighting":
        step = max(1, math.isqrt(overview.size // 3 // _SAMPLE_PIXELS))
        sample = overview[::step, ::step].reshape(-1, 3).T.astype(np.int16, order="C")
        return cls(_glass_colour(sample), bool((sample[0] != sample[1]).any()))


def _glass_colour(sample: Array) -> tuple[float, ...]:
    """The brightest common unstained colour of (channel, pixel): pale tissue may be commoner."""
    red, green, blue = sample
    darkest = sample.min(axis=0)
    unstained = (darkest > 170) & (np.minimum(red, blue) - green < 9) & (sample.max(axis=0) - darkest < 40)
    # Pure white is what was not scanned, and may outnumber the real glass.
    scanned = unstained & (darkest < 254)
    if not scanned.any() or scanned.sum() < 0.02 * (darkest < 254).sum():
        return _WHITE
    counts = np.convolve(np.bincount(green[scanned], minlength=256), [1, 2, 3, 2, 1], "same")
    brightest = np.flatnonzero(counts > 0.1 * counts.max())[-1]
    return tuple(np.median(sample[:, scanned & (np.abs(green - brightest) <= 4)], axis=1))


def is_bare_glass(pixels: Array, lighting: Lighting) -> bool:
    """A quick answer for most of a slide: nothing is darker than the glass by enough to count."""
    return bool(cv2.inRange(pixels, np.array(lighting.glass) - 3, np.array(_WHITE)).all())


def classify(pixels: Array, lighting: Lighting) -> tuple[Array, Array]:
    """What has the colour of H&E, and what else is not glass or ink: another stain, grey tissue, or dirt."""
    # Dividing by the glass leaves uneven light grey, whatever the glass's tint. Subtractions stop at 0.
    balanced = cv2.transform(cv2.blur(pixels, (3, 3)), np.diag(245 / np.array(lighting.glass)))
    red, green, blue = cv2.split(cv2.min(balanced, np.full_like(balanced, 245)))
    brightest, darkest = cv2.max(cv2.max(red, green), blue), cv2.min(cv2.min(red, green), blue)
    pink = cv2.subtract(cv2.min(red, blue), green)  # both stains absorb green most
    coloured = cv2.subtract(brightest, darkest) > 14
    ink = _ink(red, green, blue) | (_black(brightest, lighting) & (pink < 10))
    strokes = cv2.erode(ink.view(np.uint8), _square(3))
    near_ink = cv2.dilate(strokes, _square(7)).view(bool)
    tint = cv2.subtract(pink, (245 - green) // 16)  # dark dirt is seldom quite neutral
    sure = (tint > 8) | ((tint > 3) & ~near_ink)
    return sure & ~ink, (coloured | _grey_tissue(green, lighting)) & ~near_ink


def _ink(red: Array, green: Array, blue: Array) -> Array:
    """Green and blue ink absorb red most. A camera's very blue H&E is less pure than any ink."""
    red_absorbed, rest = cv2.subtract(green, red), cv2.max(red, green)
    is_blue = cv2.subtract(blue, rest) > 50
    return (red_absorbed > 25) | (is_blue & (red_absorbed > 14)) | (is_blue & (blue // 3 > rest))


def _black(brightest: Array, lighting: Lighting) -> Array:
    """Without colour, only its flatness tells black ink from lymphoid tissue."""
    dark = brightest < 110
    return (
        dark
        if lighting.has_colour
        else dark & (cv2.morphologyEx(brightest, cv2.MORPH_GRADIENT, _square(3)) < 3)
    )


def _grey_tissue(brightness: Array, lighting: Lighting) -> Array:
    """Uneven light is smooth, and tissue has grain. Without colour, faint grain is all that fat shows."""
    palest, grain = (230, 4) if lighting.has_colour else (241, 1)
    grainy = cv2.morphologyEx(brightness, cv2.MORPH_BLACKHAT, _square(5)) > grain
    return (brightness < 175) | ((brightness < palest) & grainy)


def _square(side: int) -> Array:
    return np.ones((side, side), np.uint8)
