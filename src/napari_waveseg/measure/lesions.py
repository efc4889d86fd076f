"""Lesions: what a pathologist reviews and measures."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
import shapely

from napari_waveseg.annotations.grouping import group
from napari_waveseg.annotations.region import Region, Source
from napari_waveseg.maps.outlines import values_within
from napari_waveseg.maps.store import Maps
from napari_waveseg.slides.pixel_size import PixelSize
from napari_waveseg.wavelet.fusion import Fusion

LesionStatus = Literal["unreviewed", "accepted", "rejected", "near miss"]


@dataclass(frozen=True, eq=False)
class Lesion:
    regions: tuple[Region, ...]
    outline: shapely.Polygon
    status: LesionStatus
    area_mm2: float
    """Within the outer outline: the glands and what lies between them."""
    gland_area_mm2: float
    diameter_mm: float
    mean_probability: float | None
    """Over the regions, of all the members; None where there are no maps."""
    doubt: float
    """From 0 to 1: high where the members disagree, or the score is near the threshold."""

    @property
    def counts(self) -> bool:
        """Whether it is part of the result."""
        return self.status in ("unreviewed", "accepted")

    @property
    def label(self) -> str:
        """The class with the most area."""
        areas: Counter[str] = Counter()
        for region in self.regions:
            areas[region.label] += region.polygon.area
        return areas.most_common(1)[0][0]

    @property
    def note(self) -> str:
        return "; ".join(dict.fromkeys(region.note for region in self.regions if region.note))

    @property
    def source(self) -> Source:
        sources = {region.source for region in self.regions}
        return sources.pop() if len(sources) == 1 else "corrected"


@dataclass(frozen=True)
class LesionFinder:
    size: PixelSize
    distance_um: float
    maps: Maps | None
    fusion: Fusion

    def find(self, regions: list[Region], status: LesionStatus | None = None) -> list[Lesion]:
        """Largest first. Without `status`, a lesion is accepted when all its regions are."""
        groups = group([region.polygon for region in regions], self.distance_um, self.size)
        lesions = [
            self._measure([regions[index] for index in members], outline, status)
            for members, outline in groups
        ]
        return sorted(lesions, key=lambda lesion: (-lesion.area_mm2, lesion.outline.bounds))

    def _measure(
        self, regions: list[Region], outline: shapely.Polygon, status: LesionStatus | None
    ) -> Lesion:
        polygons = [region.polygon for region in regions]
        glands = float(shapely.area(polygons).sum()) * self.size.mm2
        if len(polygons) == 1:
            outline = shapely.Polygon(polygons[0].exterior)
        accepted = all(region.status == "accepted" for region in regions)
        return Lesion(
            tuple(regions),
            outline,
            status or ("accepted" if accepted else "unreviewed"),
            outline.area * self.size.mm2,
            glands,
            self._diameter_mm(polygons),
            *self._probability_and_doubt(polygons),
        )

    def _diameter_mm(self, polygons: list[shapely.Polygon]) -> float:
        points = shapely.get_coordinates(polygons) * self.size
        hull = cv2.convexHull((points - points[0]).astype(np.float32))[:, 0]
        return float(np.linalg.norm(hull[:, None] - hull, axis=2).max()) / 1000

    def _probability_and_doubt(self, polygons: list[shapely.Polygon]) -> tuple[float | None, float]:
        if self.maps is None or not len(values := values_within(self.maps, polygons)):
            return None, 0.0
        means = values.mean(axis=0) / 255
        disagreement = min(2 * float(values[:: 1 + len(values) // 4096].std(axis=1).mean()) / 255, 1.0)
        threshold = self.fusion.threshold
        excess = min(float(self.fusion.score(values[None]).mean()), 1.0) - threshold
        nearness = 1 - (excess / (1 - threshold) if excess > 0 else -excess / threshold)
        return float(means.mean()), (disagreement + nearness) / 2
