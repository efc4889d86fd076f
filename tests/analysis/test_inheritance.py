import pytest
from faults.trouble import MODEL, bounds, contents, draw, drawn, new_slide, segmented, shapes, stroke

from napari_waveseg import Analysis, Fusion, segment

A, B, C = (stroke(0, row) for row in range(3))
STRICT, LENIENT = (Fusion("wae", (1, 1, 1, 1), threshold) for threshold in (0.7, 0.3))


@pytest.fixture
def slide(tmp_path):
    return new_slide(tmp_path / "slides/a.tif")


def tune(source, fusion):
    with Analysis.open(source) as analysis:
        analysis.fusion = fusion


def test_a_placed_analysis_gives_the_outlines_of_the_slides_own_as_that_changes(slide, tmp_path):
    own = segmented(slide)
    for zone, fusion in ((A, STRICT), (B, LENIENT)):
        draw(slide, zone)
        tune(slide, fusion)
        before = contents(own)

        placed = segmented(slide, out=tmp_path / "out")

        assert placed != own and shapes(placed) == shapes(own) and contents(own) == before
    assert drawn(placed) == bounds(A, B)


def test_it_keeps_what_the_user_did_in_it_and_says_what_it_then_lacks(slide, tmp_path):
    draw(segmented(slide), A)
    placed = draw(segmented(slide, out=tmp_path / "out"), B)
    tune(placed, STRICT)
    with segment(slide, MODEL, out=tmp_path / "out", device="cpu") as analysis:
        assert analysis.summary().remark == ""
    draw(slide, C)
    tune(slide, LENIENT)

    with segment(slide, MODEL, out=tmp_path / "out", device="cpu") as analysis:
        assert "other corrections in another analysis" in analysis.summary().remark
        assert analysis.fusion == STRICT
    assert (drawn(placed), drawn(slide)) == (bounds(A, B), bounds(A, C))


def test_of_several_placed_analyses_the_slide_opens_the_one_corrected_last(slide, tmp_path):
    first = draw(segmented(slide, out=tmp_path / "first"), A)
    second = segmented(slide, out=tmp_path / "second")
    draw(first, B)
    tune(second, STRICT)

    assert drawn(second) == bounds(A)
    assert drawn(slide) == bounds(A, B)
