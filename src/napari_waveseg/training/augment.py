"""Making a few labs' tissue look like many labs'."""

import math

import cv2
import numpy as np

from napari_waveseg.arrays import Array
from napari_waveseg.training.artefacts import Artist
from napari_waveseg.training.sampling import LABEL_STEP, Patch
from napari_waveseg.wavelet.projection import Axis, principal_axis

_BESIDE_GLASS, _BESIDE_TISSUE, _BLEMISHED = 0.06, 0.34, 0.12


def many_labs(patches: list[Patch], mpp: float, random: np.random.Generator) -> list[Patch]:
    stained, varied = [restained(patch, random) for patch in patches], []
    for index, own in enumerate(stained):
        patch, company = own, random.random()
        if company < _BESIDE_GLASS:
            patch = pasted(patch, glass(len(patch.pixels), random), random)
        elif company < _BESIDE_GLASS + _BESIDE_TISSUE:
            patch = pasted(patch, stained[index - 1], random)
        if random.random() < _BLEMISHED:
            patch = blemished(patch, mpp, random)
        varied.append(Patch(rescanned(patch.pixels, random), patch.label))
    return varied


def colour_noise(patches: list[Patch], mpp: float, random: np.random.Generator) -> list[Patch]:
    """The lung paper's milder change: each channel a little brighter or darker."""

    def noisy(pixels: Array) -> Array:
        gain, shift = random.normal(1, 0.06) + random.normal(0, 0.04, 3), random.normal(0, 6, 3)
        return cv2.transform(pixels, np.column_stack([np.diag(gain), shift]))

    return [Patch(noisy(patch.pixels), patch.label) for patch in patches]


AUGMENTATIONS = {"many labs": many_labs, "colour noise": colour_noise}


def restained(patch: Patch, random: np.random.Generator) -> Patch:
    """Other stain strengths, hue, contrast and lamp."""
    mixing = np.eye(3) + random.normal(0, 0.1, (3, 3))
    mixed = cv2.transform(patch.pixels, mixing / mixing.sum(axis=1, keepdims=True))
    density = np.exp(random.uniform(-0.45, 0.4) + random.uniform(-0.2, 0.2, 3))
    lamp, veil = random.uniform(0.88, 1.08) + random.uniform(-0.03, 0.03, 3), random.uniform(-0.06, 0.14)
    curves = veil + (1 - veil) * lamp * np.linspace(0, 1, 256)[:, None] ** density
    return Patch(cv2.LUT(mixed, np.clip(255 * curves, 0, 255).astype(np.uint8)[None]), patch.label)


def glass(side: int, random: np.random.Generator) -> Patch:
    pixels = np.full((side, side, 3), random.integers(215, 256), np.uint8)
    return Patch(pixels, np.full((side // LABEL_STEP, side // LABEL_STEP, 2), (0, 255), np.uint8))


def pasted(under: Patch, over: Patch, random: np.random.Generator) -> Patch:
    """Two tissues side by side, so that each place is judged by what is there and not by its source."""
    field = cv2.resize(
        random.standard_normal((3, 3), np.float32), under.label.shape[:2], interpolation=cv2.INTER_CUBIC
    )
    mask = (field > np.quantile(field[::8, ::8], random.uniform(0.45, 0.8))).view(np.uint8)
    fine = cv2.resize(mask, under.pixels.shape[:2], interpolation=cv2.INTER_NEAREST)
    return Patch(
        cv2.copyTo(over.pixels, fine, under.pixels.copy()), cv2.copyTo(over.label, mask, under.label.copy())
    )


def blemished(patch: Patch, mpp: float, random: np.random.Generator) -> Patch:
    """An artefact that leaves the label as it is, since the screen misses faint ones; folds most of all."""
    artist = Artist(patch.pixels, mpp, random)
    draw = (artist.fold, artist.fold, artist.fold, artist.bubble, artist.ink, artist.dust)[random.integers(6)]
    return Patch(draw().pixels, patch.label)


def rescanned(pixels: Array, random: np.random.Generator) -> Array:
    """Other focus, sensor noise and compression."""
    focus = random.random()
    if focus < 0.55:
        sigma = random.uniform(0.5, 1.7)
        blurred = cv2.GaussianBlur(pixels, (5, 5) if sigma < 1.1 else (7, 7), sigma)
        sharpening = random.uniform(0.3, 1.5) if focus < 0.2 else -1
        pixels = cv2.addWeighted(pixels, 1 + sharpening, blurred, -sharpening, 0)
    if random.random() < 0.3:
        noise = random.bit_generator.random_raw(pixels.size // 8).view(np.uint8).reshape(pixels.shape)
        strength = random.uniform(0.01, 0.07)
        pixels = cv2.addWeighted(pixels, 1, noise, strength, -127.5 * strength)
    if random.random() < 0.55:
        _, data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(35, 96))])
        pixels = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
    return pixels


def wobbled_axis(pixels: Array, random: np.random.Generator) -> Axis:
    """A slide's axis is fitted to all its tissue, so it differs from any one patch's own."""
    red, blue = principal_axis(pixels[::16, ::16])
    angle = np.clip(math.atan2(blue, red) + random.normal(0, 0.12), 0, math.pi / 2)
    return math.cos(angle), math.sin(angle)
