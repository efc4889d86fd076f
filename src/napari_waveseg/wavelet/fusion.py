"""A rule with its weights and threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_waveseg.arrays import Array
from napari_waveseg.errors import SettingsError
from napari_waveseg.wavelet.haar import BANDS
from napari_waveseg.wavelet.rules import PAPER_WEIGHTS, RULES

LARGEST_WEIGHT = 100


@dataclass(frozen=True)
class Fusion:
    """Tumour is where the rule's score exceeds the threshold. The defaults are the paper's."""

    rule: str = "wwe"
    weights: tuple[float, ...] = PAPER_WEIGHTS
    threshold: float = 0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", tuple(float(weight) for weight in self.weights))
        if self.rule not in RULES:
            raise SettingsError(f"There is no fusion rule {self.rule!r}; the rules are {', '.join(RULES)}.")
        if len(self.weights) != len(BANDS):
            raise SettingsError(
                f"The fusion needs 4 weights ({', '.join(BANDS)}), but got {len(self.weights)}."
            )
        if not all(0 <= weight <= LARGEST_WEIGHT for weight in self.weights) or not any(self.weights):
            raise SettingsError(
                f"Weights must lie from 0 to {LARGEST_WEIGHT} and not all be 0, but are {self.weights}."
            )
        if not 0 < self.threshold < 1:
            raise SettingsError(f"The threshold must lie between 0 and 1, but is {self.threshold:g}.")

    @classmethod
    def starting(cls, rule: str) -> "Fusion":
        """A rule's settings before any fitting."""
        fusion = cls(rule)
        return fusion.changed(RULES[rule].start)

    def __str__(self) -> str:
        weights = ", ".join(f"{weight:g}" for weight in self.weights)
        return f"{self.rule}, weights {weights}, threshold {self.threshold:g}"

    def changed(self, weights: Sequence[float] | None = None, threshold: float | None = None) -> "Fusion":
        return replace(
            self,
            weights=self.weights if weights is None else tuple(weights),
            threshold=self.threshold if threshold is None else threshold,
        )

    @property
    def coefficients(self) -> Array:
        return RULES[self.rule].coefficients(np.array(self.weights))

    def score(self, maps: Array) -> Array:
        """From (y, x, member) stored values to a float (y, x) score. Glass, stored as zeros, scores 0."""
        rule = RULES[self.rule]
        if not rule.logistic:
            return cv2.transform(maps.astype(np.float32), self.coefficients[None] / 255)
        total = cv2.transform(cv2.LUT(maps, rule.features.astype(np.float32)), self.coefficients[None])
        return np.where(cv2.inRange(maps, np.zeros(4), np.zeros(4)), np.float32(0), rule.link(total))

    def score_bytes(self, maps: Array) -> Array:
        """The score clipped to 0…1, as 0…255; several times quicker than `score` for the linear rules."""
        if RULES[self.rule].logistic:
            return cv2.convertScaleAbs(self.score(maps), alpha=255)
        return cv2.transform(maps, self.coefficients[None])
