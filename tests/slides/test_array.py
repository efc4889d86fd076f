import dask.array
import numpy as np
import pytest
import zarr
from slides.writers import shrunk, tissue, whole

from napari_waveseg.errors import SlideError
from napari_waveseg.slides.array import slide_from_arrays

PIXELS = tissue(300, 200)
LAYERS = {
    "numpy": PIXELS,
    "dask": dask.array.from_array(PIXELS, chunks=100),
    "zarr": zarr.array(PIXELS),
    "rgba": np.dstack([PIXELS, np.full((200, 300), 255, np.uint8)]),
    "16-bit": PIXELS.astype(np.uint16) * 257,
    "float to 1": PIXELS / 255,
    "float to 255": PIXELS.astype(np.float32),
    "int64": PIXELS.astype(np.int64),
}


@pytest.mark.parametrize("kind", LAYERS)
def test_every_kind_of_layer_is_the_same_slide(kind):
    slide = slide_from_arrays([LAYERS[kind]], "case 1.2", mpp=0.5)
    assert np.array_equal(whole(slide), PIXELS)
    assert (slide.in_memory, slide.files, slide.stem, slide.mpp) == (True, (), "case 1.2", 0.5)
    assert slide.fingerprint == slide_from_arrays(PIXELS, "other").fingerprint


def test_a_pyramid_and_a_name_that_is_no_file_name():
    slide = slide_from_arrays([PIXELS, shrunk(PIXELS, 8)], "../a: b")
    assert [level.downsample for level in slide.stored] == [(1, 1), (8, 8)]
    assert slide.path.parts == ("_a_ b",)


def test_other_pixels_have_another_fingerprint():
    changed = PIXELS.copy()
    changed[-1, -1] += 1
    assert slide_from_arrays(changed, "a").fingerprint != slide_from_arrays(PIXELS, "a").fingerprint


@pytest.mark.parametrize("layer", [PIXELS[..., 0], PIXELS[None], PIXELS[:0], []])
def test_other_layers_are_refused(layer):
    with pytest.raises(SlideError, match="nuclei is not a brightfield colour image"):
        slide_from_arrays(layer, "nuclei")


def under_ink(colour):
    pixels = PIXELS.copy()
    pixels[len(pixels) // 10 :] = colour
    return pixels


def glowing(colour, background):
    return np.where(PIXELS[..., :1] < 150, np.uint8(colour), np.uint8(background))


@pytest.mark.parametrize(
    ("pixels", "is_refused"),
    [
        (glowing((0, 0, 220), (0, 0, 30)), True),
        (glowing((40, 200, 90), (0, 0, 0)), True),
        (glowing((200, 60, 220), (12, 14, 25)), True),
        (PIXELS // 3, False),
        (PIXELS[..., [1, 1, 1]], False),
        (np.pad(PIXELS, ((0, 400), (0, 0), (0, 0))), False),
        (under_ink((18, 20, 24)), False),
        (under_ink((5, 20, 110)), False),
        (under_ink((9, 9, 9))[..., [1, 1, 1]], True),
    ],
    ids=[
        "DAPI",
        "dye on black",
        "dyes on haze",
        "dark H&E",
        "equal channels",
        "H&E with black fill",
        "black ink",
        "blue ink",
        "a dye shown in white",
    ],
)
def test_fluorescence_is_told_from_dark_tissue(pixels, is_refused):
    assert bool(slide_from_arrays(pixels, "a").refusal) == is_refused
