"""Drawing patches and their labels from slides, lazily."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely
from cachetools import LRUCache

from napari_waveseg.annotations.raster import PolygonIndex, rasterise
from napari_waveseg.annotations.region import polygons_of
from napari_waveseg.arrays import Array, Box
from napari_waveseg.cohort.manifest import Case
from napari_waveseg.measure.reference import Reference
from napari_waveseg.slides.level import Scale
from napari_waveseg.slides.slide import Slide
from napari_waveseg.slides.tissue import MASK_MPP, find_tissue

LABEL_STEP = 2
"""Working pixels to one label pixel."""
_ANCHORS = 2000  # places kept for each slide and class
_OPEN_MEGAPIXELS = 384
_TILTED = 0.35  # the share of patches at other than a right angle, which read up to twice the pixels


@dataclass(frozen=True)
class Patch:
    pixels: Array
    label: Array
    """Two channels of 0 to 255, tumour and labelled, LABEL_STEP times coarser than the pixels."""


class LabelledSlide:
    """A case's outlines, with a sample of places in and out of its tumour.

    With a reference, that is the label, and nothing outside its extent is learned from.
    """

    def __init__(self, case: Case, reference: Reference | None = None) -> None:
        self.case = case
        with case.open() as slide:
            size, frame = slide.require_pixel_size(), shapely.box(0, 0, slide.width, slide.height)
            self.reference = reference or Reference(slide.name, case.tumour(slide), frame)
            scale = (MASK_MPP / size.x, MASK_MPP / size.y)
            tissue = find_tissue(slide, scale)
        self.tumour = PolygonIndex(self.reference.tumour)
        self.extent = PolygonIndex(polygons_of(reference.extent)) if reference else None
        inside, known = (
            rasterise(polygons, Box.of(tissue), scale)
            for polygons in (self.reference.tumour, polygons_of(self.reference.extent))
        )
        benign = tissue & ~inside if tissue.any() or inside.any() else ~tissue
        random = np.random.default_rng(0)
        places = [np.flatnonzero(mask & known) for mask in (benign, inside)]
        self.areas = [len(found) for found in places]
        self.anchors = []
        for found in places:
            rows, columns = np.divmod(
                random.choice(found, min(len(found), _ANCHORS), replace=False), tissue.shape[1]
            )
            self.anchors.append((np.column_stack([columns, rows]) + 0.5) * scale)

    @property
    def has_tumour(self) -> bool:
        return self.areas[1] > 0

    def label(self, box: Box, scale: Scale) -> Array:
        tumour = rasterise(self.tumour.near(box, scale), box, scale)
        known = rasterise(self.extent.near(box, scale), box, scale) if self.extent else np.ones_like(tumour)
        return cv2.merge([tumour.view(np.uint8), known.view(np.uint8)]) * np.uint8(255)


def _megapixels_held(slide: Slide) -> float:
    """A whole slide holds only its tile cache; the floor bounds the number of open files."""
    return min(max(slide.width * slide.height / 1e6, 3), 24)


class _OpenSlides(LRUCache[Case, Slide]):
    def __missing__(self, case: Case) -> Slide:
        self[case] = slide = case.open()
        return slide

    def popitem(self) -> Any:
        case, slide = super().popitem()
        slide.close()
        return case, slide


class Sampler:
    """Picks a manifest by its share, then tumour or not evenly, then a slide by the root of its area."""

    def __init__(
        self, groups: Sequence[Sequence[LabelledSlide]], shares: Sequence[float], mpp: float
    ) -> None:
        self._mpp = mpp
        self._slides = _OpenSlides(_OPEN_MEGAPIXELS, getsizeof=_megapixels_held)
        self._choices: list[tuple[LabelledSlide, int]] = []
        weights: list[float] = []
        for group, share in zip(groups, shares, strict=True):
            for is_tumour in (0, 1):
                roots = np.sqrt([labelled.areas[is_tumour] for labelled in group])
                self._choices += [(labelled, is_tumour) for labelled in group]
                weights.extend(share * roots / max(roots.sum(), 1))
        totals = np.cumsum(weights)
        self._odds = totals / totals[-1]

    def draw(self, side: int, random: np.random.Generator, zoom: float = 1) -> Patch:
        """At a random angle and scale, within `zoom` either way; mirrored where it leaves the image."""
        tilt = random.random() if random.random() < _TILTED else 0
        angle = (random.integers(4) + tilt) * math.pi / 2
        cos, sin = math.cos(angle), math.sin(angle)
        # The margin is whole on both sides and in both grids, so a right angle needs no interpolation.
        margin = 2 * LABEL_STEP * round(side * (abs(cos) + abs(sin) - 1) / (2 * LABEL_STEP))
        upright = self._upright(side, margin, zoom, random)
        turn = np.array([[cos, -sin], [sin, cos]]) * (1, random.choice((-1, 1)))
        return Patch(_turned(upright.pixels, turn, side), _turned(upright.label, turn, side // LABEL_STEP))

    def close(self) -> None:
        while self._slides:
            self._slides.popitem()

    def _upright(self, side: int, margin: int, zoom: float, random: np.random.Generator) -> Patch:
        labelled, is_tumour = self._choices[self._odds.searchsorted(random.random(), "right")]
        slide = self._slides[labelled.case]
        size = np.array(slide.require_pixel_size())
        # Read near the working resolution where the slide is finer, and at its own where it is coarser.
        reduction = max(1, int(self._mpp / size.max() + 0.05))
        step = self._mpp / size / reduction * zoom ** random.uniform(-1, 1) * random.uniform(0.92, 1.08, 2)
        extent = Box(0, 0, slide.width, slide.height).over(reduction)
        limits = np.array(extent[2:])
        inset = np.minimum(step * side * 0.4, limits / 2)
        anchor = random.choice(labelled.anchors[is_tumour]) / reduction
        centre = np.clip(anchor + random.uniform(-0.3, 0.3, 2) * side * step, inset, limits - inset)
        reach = step * (side + margin) / 2 + 0.5
        wanted = Box(*np.concatenate([centre - reach, centre + reach]).round().astype(int).tolist())
        box, scale = wanted.clip(extent), (float(reduction),) * 2
        kernel = cv2.INTER_CUBIC if random.random() < 0.7 else cv2.INTER_LINEAR
        return Patch(
            _resized(slide.read(box, scale), box, wanted, side + margin, kernel),
            _resized(
                labelled.label(box, scale), box, wanted, (side + margin) // LABEL_STEP, cv2.INTER_LINEAR
            ),
        )


def _resized(image: Array, box: Box, wanted: Box, side: int, kernel: int) -> Array:
    """Apart from the turn, since OpenCV's cubic kernel and mirroring are several times slower in a warp."""
    left, top, right, bottom = np.abs(np.subtract(wanted, box)).tolist()
    whole = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_REFLECT)
    return cv2.resize(whole, (side, side), interpolation=kernel)


def _turned(image: Array, turn: Array, side: int) -> Array:
    shift = (len(image) - 1) / 2 - turn @ np.full(2, (side - 1) / 2)
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if len(image) > side else cv2.INTER_NEAREST)
    return cv2.warpAffine(
        image, np.column_stack([turn, shift]), (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
