import pytest
from shapely import box

from napari_waveseg.measure.scores import score_outlines

EXTENT = box(0, 0, 10, 10)


def test_metrics_equal_hand_worked_values():
    score = score_outlines([box(0, 0, 4, 10), box(20, 0, 30, 10)], [box(1, -5, 7, 10)], EXTENT)
    expected = {"dice": 0.6, "jaccard": 3 / 7, "accuracy": 0.6, "precision": 0.75, "recall": 0.5}
    assert score.metrics() == pytest.approx(expected)


def test_two_empty_masks_agree_and_one_empty_mask_does_not():
    assert set(score_outlines([], [], EXTENT).metrics().values()) == {1}
    for sides in (([EXTENT], []), ([], [EXTENT])):
        assert set(score_outlines(*sides, EXTENT).metrics().values()) == {0}
