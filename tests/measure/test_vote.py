import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_waveseg.measure.samples import Samples
from napari_waveseg.measure.vote import vote


def finding(*percentages):
    """A hundred cells of tumour, of which each member finds its own number."""
    values = np.where(np.arange(100)[:, None] < percentages, 255, 1).astype(np.uint8)
    return Samples(values, np.ones(100), np.zeros(100))


def test_members_count_by_the_odds_of_their_dice():
    # Dice of 0.75 and 0.4: the odds are 0.77 / 0.27 and 0.42 / 0.62.
    weights = vote(finding(60, 25), "wae").weights
    assert weights[0] / weights[1] == pytest.approx(4.21, rel=0.03)


@given(st.lists(st.integers(0, 100), min_size=4, max_size=4), st.sampled_from(["wwe", "wae", "learned"]))
def test_every_rule_calls_tumour_where_the_members_agree_on_over_42_percent(percentages, rule):
    fusion = vote(finding(*percentages), rule)
    below, above = fusion.score(np.array([[[0.37 * 255] * 4, [0.47 * 255] * 4]]).astype(np.uint8))[0]
    assert below < fusion.threshold < above and max(fusion.weights) <= 3
