import numpy as np
import pytest
import pywt
from sklearn.decomposition import PCA

from napari_waveseg import Fusion
from napari_waveseg.errors import SettingsError
from napari_waveseg.wavelet.haar import haar, inverse_haar
from napari_waveseg.wavelet.projection import principal_axis, project
from napari_waveseg.wavelet.rules import wwe_pixels

WEIGHTS = (2.1, 1.8, 0.6, 3.0)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def maps(random):
    return random.integers(1, 256, (5, 7, 4), np.uint8)


def pywt_bands(image):
    low, details = pywt.dwt2(image, "haar")
    return np.stack([low, *details])


def test_haar_of_a_block_worked_by_hand():
    assert haar(np.array([[1.0, 2], [4, 9]])).ravel().tolist() == [8, -5, -3, 2]


def test_haar_and_its_inverse_agree_with_pywavelets(random):
    image = random.normal(size=(6, 10))

    np.testing.assert_allclose(haar(image), pywt_bands(image))
    np.testing.assert_allclose(inverse_haar(pywt_bands(image)), image)


def test_the_projection_is_scikit_learns_first_component_counted_from_white(random):
    stain = random.uniform(0, 1, (40, 50, 1))
    pixels = (np.array([235, 190, 220]) - stain * (140, 130, 70) + random.normal(0, 4, (40, 50, 3))).astype(
        "u1"
    )
    red_blue = pixels[..., ::2].reshape(-1, 2).astype(float)
    pca = PCA(1).fit(red_blue)
    towards_dark = -np.sign(pca.components_.sum())

    axis = principal_axis(pixels)

    np.testing.assert_allclose(axis, np.abs(pca.components_[0]))
    expected = towards_dark * (pca.transform(red_blue) - pca.transform([[255, 255]]))
    np.testing.assert_allclose(project(pixels, axis).ravel(), expected.ravel(), atol=1e-3)


@pytest.mark.parametrize("count", [0, 1, 50])
def test_pixels_of_one_colour_weigh_red_and_blue_alike(count):
    assert principal_axis(np.full((count, 3), 120, np.uint8)) == pytest.approx((0.5**0.5,) * 2)


def test_wwe_is_the_papers_formula_for_any_mask(random):
    probabilities, tissue = random.random((4, 5, 7)), random.random((10, 14)) < 0.6
    low, *details = np.array(WEIGHTS)[:, None, None] * (pywt_bands(tissue * 1.0) + 0.1) * probabilities

    np.testing.assert_allclose(
        wwe_pixels(probabilities, WEIGHTS, tissue), pywt.idwt2((low, details), "haar"), atol=1e-5
    )


def test_the_wwe_score_is_the_largest_value_of_each_block(maps):
    low, *details = (maps / 255 * WEIGHTS * (2.1, 0.1, 0.1, 0.1)).transpose(2, 0, 1)
    largest = pywt.idwt2((low, details), "haar").reshape(5, 2, 7, 2).max(axis=(1, 3))

    np.testing.assert_allclose(Fusion("wwe", WEIGHTS).score(maps), largest, atol=1e-5)


def test_wae_is_the_weighted_average(maps):
    expected = np.average(maps / 255, axis=-1, weights=WEIGHTS)
    np.testing.assert_allclose(Fusion("wae", WEIGHTS).score(maps), expected, atol=1e-6)


def test_the_learned_rule_multiplies_odds():
    odds_of_4_and_1_in_4 = np.array([[[204, 51, 9, 9]]], np.uint8)
    assert Fusion("learned", (2, 1, 0, 0)).score(odds_of_4_and_1_in_4)[0, 0] == pytest.approx(0.8)


@pytest.mark.parametrize("rule", ["wwe", "wae", "learned"])
def test_glass_scores_nothing_and_bytes_follow_the_score(maps, rule):
    maps[0] = 0
    fusion = Fusion(rule, (0.6, 0.1, 0.2, 0.1))

    assert not fusion.score(maps)[0].any()
    assert np.abs(fusion.score_bytes(maps) - fusion.score(maps).clip(0, 1) * 255).max() <= 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rule": "mean"}, "no fusion rule"),
        ({"weights": (1, 2, 3)}, "needs 4 weights"),
        ({"weights": (0, 0, 0, 0)}, "not all be 0"),
        ({"weights": (1, -1, 1, 1)}, "Weights must lie"),
        ({"weights": (1, np.nan, 1, 1)}, "Weights must lie"),
        ({"threshold": 1}, "between 0 and 1"),
        ({"threshold": np.nan}, "between 0 and 1"),
    ],
)
def test_unusable_settings_are_refused(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        Fusion(**settings)
