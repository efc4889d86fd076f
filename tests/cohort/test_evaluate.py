import statistics

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image
from toys import GLASS, darkness_model, paint, write_slide

from napari_waveseg.cohort.evaluate import evaluate
from napari_waveseg.cohort.manifest import Case
from napari_waveseg.errors import SlideError

LEFT_HALF = shapely.box(0, 0, 256, 512)


def scored(*cases):
    return evaluate(cases, darkness_model(), device="cpu").as_dict()


@pytest.fixture
def slide(tmp_path):
    return write_slide(tmp_path / "a.tif", paint(512, 512, [LEFT_HALF]))


def test_scores_worked_by_hand_per_slide_per_diagnosis_and_pooled(slide, tmp_path):
    left_quarter = np.zeros((512, 512), np.uint8)
    left_quarter[:, :128] = 255
    Image.fromarray(left_quarter).save(mask := tmp_path / "mask.png")

    found = scored(Case(slide, mask, "p", "x"), Case(slide, "all", "q", "x"), Case(slide, "none", "r", "y"))

    by_slide = [[row[name] for name in ("dice", "jaccard", "accuracy")] for row in found["slides"]]
    np.testing.assert_allclose(by_slide, [[2 / 3, 0.5, 0.75], [2 / 3, 0.5, 0.5], [0, 0, 0.5]], atol=0.003)
    assert found["pooled"]["dice"] == pytest.approx(2 * 0.75 / (1.5 + 1.25), abs=0.003)
    assert found["mean"]["dice"] == pytest.approx(4 / 9, abs=0.003)
    assert found["sd"]["accuracy"] == pytest.approx(statistics.stdev([0.75, 0.5, 0.5]), abs=0.003)
    assert found["share_marked_without_tumour"] == pytest.approx(0.5, abs=0.003)
    assert {name: group["count"] for name, group in found["diagnoses"].items()} == {"x": 2, "y": 1}
    assert sorted(tmp_path.iterdir()) == [slide, mask]


def test_slides_are_pooled_by_their_physical_area(slide):
    found = scored(Case(slide, "all", mpp=1.0), Case(slide, "none"))
    assert found["pooled"]["dice"] == pytest.approx(2 * 2 / (2.5 + 4), abs=0.003)


def test_the_interval_resamples_patients_and_not_images(slide):
    one, two = (scored(Case(slide, "all", "p"), Case(slide, "none", other)) for other in "pq")

    assert one["pooled_dice_95_interval"] == pytest.approx((0.5, 0.5), abs=0.003)
    assert two["pooled_dice_95_interval"] == pytest.approx((0, 2 / 3), abs=0.003)


def test_labelled_tumour_where_no_tissue_is_found_counts_as_missed(tmp_path):
    blank = write_slide(tmp_path / "a.tif", np.full((512, 512, 3), GLASS, np.uint8))
    assert scored(Case(blank, "all"))["pooled"]["dice"] == 0


def test_a_slide_with_unreadable_tissue_is_not_scored(slide):
    with tifffile.TiffFile(slide) as file:
        start = file.pages.first.dataoffsets[1]
    data = slide.read_bytes()
    slide.write_bytes(data[:start] + bytes(16) + data[start + 16 :])

    with pytest.raises(SlideError, match=r"a\.tif has tissue that cannot be read"):
        scored(Case(slide, "none"))
