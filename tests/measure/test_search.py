from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from napari_waveseg.errors import SettingsError
from napari_waveseg.measure.samples import Samples, pooled
from napari_waveseg.measure.search import PAPER_GRID, dice_curves, fit_fusion, search_grid
from napari_waveseg.wavelet.fusion import Fusion


def noisy(count, signal=(1.0, 0.7, 0.5, 0.2), seed=0):
    random = np.random.default_rng(seed)
    truth = random.random(count) < 0.3
    logits = np.outer(2 * truth - 1, signal) + random.normal(0, 1.3, (count, 4))
    values = (255 / (1 + np.exp(-logits))).round().clip(1, 254).astype(np.uint8)
    return Samples(values, truth * 1.0, ~truth * 1.0, unseen_tumour=3.0)


def brute_force(samples, rule):
    weights = np.array(list(product(PAPER_GRID, repeat=4)))
    gains = weights * (1.05, 0.05, 0.05, 0.05) if rule == "wwe" else weights / weights.sum(1, keepdims=True)
    scores, truth = gains @ samples.values.T / 255, samples.tumour.sum() + samples.unseen_tumour
    calls = (scores > threshold / 100 + 1e-9 for threshold in range(1, 100))
    return max((2 * (called @ samples.tumour) / (called.sum(1) + truth)).max() for called in calls)


@pytest.mark.parametrize("rule", ["wwe", "wae"])
def test_the_best_on_the_grid_equals_a_brute_force_search(rule):
    samples = noisy(120)
    assert samples.score(search_grid(samples, Fusion(rule))).dice == pytest.approx(brute_force(samples, rule))


def test_a_large_table_finds_the_band_that_knows_best():
    samples = noisy(30_000, signal=(0, 0, 3, 0))
    fitted = fit_fusion(samples, Fusion("wae"))
    assert fitted.weights[2] > 3 * (sum(fitted.weights) - fitted.weights[2])
    assert samples.score(fitted).dice > 0.97


def test_perfect_settings_are_left_alone():
    samples = Samples(np.array([[250] * 4, [5] * 4], np.uint8), np.array([1.0, 0]), np.array([0, 1.0]))
    assert fit_fusion(samples, Fusion()) == Fusion()
    with pytest.raises(SettingsError, match="nothing to fit"):
        fit_fusion(Samples(samples.values, np.zeros(2), np.ones(2)), Fusion())


@pytest.mark.parametrize("signal", [(1.0, 0.7, 0.5, 0.2), (1.0, -0.7, 0.5, 0.2)])
def test_the_learned_rule_is_logistic_regression_without_negative_weights(signal):
    samples, used = noisy(5000, signal), np.array(signal) > 0
    logits = np.log(samples.values / (255 - samples.values))
    expected = np.zeros(4)
    expected[used] = LogisticRegression(C=1e9, tol=1e-8).fit(logits[:, used], samples.tumour).coef_[0]
    assert fit_fusion(samples, Fusion.starting("learned")).weights == pytest.approx(expected, abs=0.002)


def test_the_learned_rule_reaches_a_boundary_far_from_even_odds():
    values = np.array([[245] * 4, [235] * 4], np.uint8)
    samples = Samples(values, np.array([1.0, 0]), np.array([0, 9.0]))
    assert samples.score(fit_fusion(samples, Fusion.starting("learned"))).dice == 1


def test_curves_equal_plain_dice():
    samples, fusion = noisy(300), Fusion("wae", (1, 1, 1, 1), 0.503)

    def dice(weights, threshold):
        called = np.average(samples.values / 255, axis=1, weights=weights) > threshold + 1e-9
        return 2 * samples.tumour[called].sum() / (called.sum() + samples.tumour.sum() + 3)

    curves = dice_curves(samples, fusion)
    assert curves["W2"][1] == pytest.approx([dice((1, w, 1, 1), 0.503) for w in curves["W2"][0]])
    assert curves["threshold"][1] == pytest.approx([dice((1,) * 4, t) for t in curves["threshold"][0]])


def test_pooling_adds_areas():
    parts = [noisy(200, seed=seed) for seed in (0, 0, 1)]
    assert pooled(parts).score(Fusion()) == sum(
        (part.score(Fusion()) for part in parts[1:]), parts[0].score(Fusion())
    )


def test_a_centred_fit_moves_the_weights_rather_than_the_threshold():
    values = np.repeat(np.arange(1, 256, dtype=np.uint8)[:, None], 4, axis=1)
    tumour = (values[:, 0] > 200).astype(float)
    samples = Samples(values, tumour, 1 - tumour)
    fitted = fit_fusion(samples, Fusion(threshold=0.9), centred=True)
    assert 0.4 <= fitted.threshold <= 0.6 and samples.score(fitted).dice == 1
