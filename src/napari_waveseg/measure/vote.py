"""A fusion for when the only labelled tissue is what the members have learned from.

A search would there trust the member that has memorised most, and set the threshold for its overconfidence.
"""

import numpy as np

from napari_waveseg.measure.samples import Samples
from napari_waveseg.measure.search import PAPER_GRID
from napari_waveseg.wavelet.fusion import Fusion
from napari_waveseg.wavelet.rules import RULES

_MAJORITY = 0.42  # for calibrated probabilities, the best threshold is half of the Dice reached
_DOUBT = 0.02  # keeps the odds of a perfect or a useless member finite


def vote(samples: Samples, rule: str) -> Fusion:
    """Each member counts by the odds of its own Dice."""
    members = samples.values.shape[1]
    dice = np.array([samples.score(Fusion("wae", tuple(alone))).dice for alone in np.eye(members)])
    odds = (dice + _DOUBT) / (1 - dice + _DOUBT)
    weights = odds / odds.sum() / RULES[rule].coefficients(np.ones(members))
    fusion = Fusion(rule, (weights / max(1, weights.max() / PAPER_GRID[-1])).round(2))
    whole = 1 if RULES[rule].logistic else fusion.coefficients.sum()
    return fusion.changed(threshold=round(_MAJORITY * float(whole), 2))
