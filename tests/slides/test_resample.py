import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from slides.writers import difference, shrunk, tissue, write_pyramid

from napari_waveseg.arrays import Box
from napari_waveseg.slides.array import slide_from_arrays
from napari_waveseg.slides.lazy import LazyImage
from napari_waveseg.slides.readers import open_slide

PIXELS = tissue(517, 389)
SCALES = st.sampled_from([0.62, 1, 1.002, 1.98, 2, 3, 4, 8, 13.7, 32])


@pytest.fixture(scope="module")
def pyramid(tmp_path_factory):
    return open_slide(write_pyramid(tmp_path_factory.mktemp("pyramid") / "a.tif", PIXELS))


@given(SCALES, SCALES, st.integers(-20, 90), st.integers(-20, 90), st.integers(1, 60), st.integers(1, 60))
def test_a_pixel_does_not_depend_on_the_box(pyramid, scale_x, scale_y, left, top, width, height):
    box, outer, scale = (
        Box(left, top, left + width, top + height),
        Box(-20, -20, 150, 150),
        (scale_x, scale_y),
    )
    part, cut = pyramid.read(box, scale), pyramid.read(outer, scale)[box.within(outer)]
    is_whole = all(side in (1, 2, 4, 8, 32) for side in scale)
    assert np.abs(part.astype(int) - cut).max() <= (0 if is_whole else 1)


@given(SCALES, SCALES)
def test_a_pixel_shows_the_place_that_its_scale_says(scale_x, scale_y):
    rows, columns = np.mgrid[:256, :256].astype(np.uint8)
    ramps = np.dstack([columns, rows, rows])
    slide = slide_from_arrays([ramps, shrunk(ramps, 4)], "ramps")
    x, y = int(128 / scale_x), int(128 / scale_y)
    value = slide.read(Box(x, y, x + 1, y + 1), (scale_x, scale_y))[0, 0, :2]
    assert value == pytest.approx([(x + 0.5) * scale_x - 0.5, (y + 0.5) * scale_y - 0.5], abs=1.1)


def test_the_edge_repeats():
    expected = np.pad(PIXELS, ((3, 4), (2, 5), (0, 0)), mode="edge")
    slide = slide_from_arrays(PIXELS, "a")
    assert np.array_equal(slide.read(Box(-2, -3, 522, 393)), expected)
    assert (slide.read(Box(600, 600, 604, 603)) == PIXELS[-1, -1]).all()


def test_reduced_decoding_shows_no_padding_at_the_edge(pyramid):
    edge = pyramid.read(Box(258, 0, 259, 190), (2, 2))
    assert difference(edge, shrunk(PIXELS, 2)[:190, -1:]) < 8


def test_a_read_is_the_callers_to_change(pyramid):
    for slide in (pyramid, slide_from_arrays(PIXELS.copy(), "a")):
        slide.read(Box(0, 0, 64, 64))[:] = 0
        assert slide.read(Box(0, 0, 64, 64)).min() > 0


@given(st.tuples(*[st.slices(20) | st.integers(-20, 19)] * 2, st.sampled_from([Ellipsis, 1, slice(2)])))
def test_a_lazy_image_is_indexed_like_numpy(key):
    pixels = PIXELS[:20, :20]
    lazy = LazyImage(pixels.shape, pixels.dtype, lambda box: pixels[box.slices])
    assert np.array_equal(lazy[key], pixels[key]) and np.array_equal(lazy[..., 0], pixels[..., 0])
