"""Finding the weights and the threshold with the best pooled Dice."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from napari_waveseg.arrays import Array
from napari_waveseg.errors import SettingsError
from napari_waveseg.measure.samples import Samples
from napari_waveseg.wavelet.fusion import Fusion
from napari_waveseg.wavelet.rules import RULES

PAPER_GRID = tuple(round(0.3 * step, 1) for step in range(1, 11))
THRESHOLDS = np.arange(1, 100) / 100
_ALL = np.ones(len(THRESHOLDS), bool)
_MIDDLING = np.abs(THRESHOLDS - 0.5) < 0.105
_ROWS_FOR_THE_GRID, _ROWS_FOR_REFINING = 12_000, 150_000
_FINALISTS = 40
_TIE = 1e-7
_RIDGE = 1e-6  # keeps the weights finite where the classes do not overlap
_LARGEST_INTERCEPT = 3
_WORTHWHILE = 1e-4  # a refinement that gains less than this only chases noise


def dice_table(samples: Samples, rule: str, weights: Array, tried: Array = _ALL) -> Array:
    """Dice for each row of weights (rows) at each of THRESHOLDS (columns); 0 at those not `tried`."""
    features = RULES[rule].features[samples.values.T]
    truth = samples.tumour.sum() + samples.unseen_tumour
    table = np.empty((len(weights), len(THRESHOLDS)))
    for row, coefficients in zip(table, RULES[rule].coefficients(weights), strict=True):
        passed = (RULES[rule].link(coefficients @ features) * 100 - 1e-9).astype(np.intp)
        hit, overcalled = (
            np.bincount(passed, area, minlength=100)[::-1].cumsum()[::-1][1:100]
            for area in (samples.tumour, samples.other)
        )
        total = hit + overcalled + truth
        row[:] = np.divide(2 * hit, total, out=np.ones(len(row)), where=total > 0)
    return table * tried


def search_grid(
    samples: Samples, current: Fusion, grid: Sequence[float] = PAPER_GRID, tried: Array = _ALL
) -> Fusion:
    """Every combination at every threshold. A large table is searched coarsely, then its best exactly."""
    weights = np.array([current.weights, *product(grid, repeat=len(current.weights))])
    rough = samples.coarsened(_ROWS_FOR_THE_GRID)
    table = dice_table(rough, current.rule, weights, tried)
    if rough is not samples:
        weights = weights[[0, *np.argsort(-table.max(axis=1), kind="stable")[:_FINALISTS]]]
        table = dice_table(samples, current.rule, weights, tried)
    return _best(table, weights, current)


def fit_fusion(samples: Samples, current: Fusion, centred: bool = False) -> Fusion:
    """The best settings of the current rule; the current ones if nothing beats them.

    With `centred`, a linear rule's threshold stays within 0.4–0.6: the heat map then uses its whole range,
    the slider has room both ways, and a few validation images cannot pull it far.
    """
    if not samples.tumour.any():
        raise SettingsError("The reference has no tumour on segmented tissue, so there is nothing to fit.")
    table = samples.coarsened(_ROWS_FOR_REFINING)
    if RULES[current.rule].logistic:
        weights = _logistic_weights(table, current.rule)[None]
        best = _best(dice_table(table, current.rule, weights), weights, current)
    else:
        tried = _MIDDLING if centred else _ALL
        best = _refined(table, search_grid(table, current, tried=tried), tried)
    return best if samples.score(best).dice > samples.score(current).dice + _TIE else current


def _best(table: Array, weights: Array, current: Fusion) -> Fusion:
    """Scaling the weights and the threshold together changes nothing, so ties go to the nearest setting."""
    rows, columns = np.nonzero(table >= table.max() - _TIE)
    distance = np.abs(weights[rows] - current.weights).sum(axis=1) + 3 * np.abs(
        THRESHOLDS[columns] - current.threshold
    )
    nearest = distance.argmin()
    return current.changed(weights[rows[nearest]].round(3).tolist(), float(THRESHOLDS[columns[nearest]]))


def _refined(samples: Samples, best: Fusion, tried: Array) -> Fusion:
    for step in (0.15, 0.05):
        moves = np.array(list(product((0, -step, step), repeat=len(best.weights))))
        weights = np.clip(best.weights + moves, 0.05, max(PAPER_GRID[-1], *best.weights))
        table = dice_table(samples, best.rule, weights, tried)
        if table.max() > table[0].max() + _WORTHWHILE:
            best = _best(table, weights, best)
    return best


def _logistic_weights(samples: Samples, rule: str) -> Array:
    """Logistic regression by Newton's method, with no weight below 0. The threshold is the intercept."""
    features = np.column_stack([RULES[rule].features[samples.values], np.ones(len(samples.values))])
    total = (samples.tumour + samples.other).sum()
    tumour, area = samples.tumour / total, (samples.tumour + samples.other) / total
    free = np.ones(features.shape[1], bool)
    while True:
        used, weights = features[:, free], np.zeros(free.sum())
        for _ in range(25):
            called = RULES[rule].link(used @ weights)
            curvature = (used.T * (area * called * (1 - called))) @ used + _RIDGE * np.eye(len(weights))
            weights += np.linalg.solve(curvature, used.T @ (tumour - area * called) - _RIDGE * weights)
        fitted = np.zeros(len(free))
        fitted[free] = weights
        if fitted[:-1].min() >= 0:
            # Scaling leaves the boundary where it is, and brings it within the sliders' reach.
            excess = max(1, fitted[:-1].max() / PAPER_GRID[-1], abs(fitted[-1]) / _LARGEST_INTERCEPT)
            return np.maximum(fitted[:-1] / excess, 0.001)
        free[fitted[:-1].argmin()] = False


def dice_curves(samples: Samples, fusion: Fusion) -> dict[str, tuple[Array, Array]]:
    """Dice against each weight and against the threshold, with the other settings held."""
    table = samples.coarsened(_ROWS_FOR_REFINING)
    steps = np.arange(1, 31) / 10
    curves = {}
    for index in range(len(fusion.weights)):
        varied = [
            fusion.changed([*fusion.weights[:index], step, *fusion.weights[index + 1 :]]) for step in steps
        ]
        curves[f"W{index + 1}"] = (steps, np.array([table.score(other).dice for other in varied]))
    curves["threshold"] = (THRESHOLDS, dice_table(table, fusion.rule, np.array([fusion.weights]))[0])
    return curves
