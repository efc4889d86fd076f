import numpy as np
import pytest
import zarr
from slides.writers import shrunk, tissue, whole, write_ome_zarr

from napari_waveseg.arrays import Box
from napari_waveseg.errors import SlideError, UnreadableRegionError
from napari_waveseg.slides.readers import open_slide

PIXELS = tissue(256, 200)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_levels_pixel_size_and_chunks_never_written(tmp_path, version):
    pixels = PIXELS.copy()
    pixels[:128, :128] = 0
    slide = open_slide(write_ome_zarr(tmp_path / "a.ome.zarr", pixels, version, (250, 500), "nanometer"))
    assert (slide.pixel_size, slide.stem, slide.refusal) == ((0.25, 0.5), "a", None)
    assert np.array_equal(slide.levels[1].compute(), shrunk(pixels, 2))
    pixels[:128, :128] = 255
    assert np.array_equal(whole(slide), pixels)


def test_channels_without_a_unit_open_for_viewing(tmp_path):
    slide = open_slide(write_ome_zarr(tmp_path / "a.zarr", PIXELS, unit=None, labels=["DAPI", "CD3", "CD8"]))
    assert (slide.mpp, slide.refusal) == (None, "it has 3 separate channels")


def test_the_first_image_of_a_bioformats2raw_collection(tmp_path):
    zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2).attrs["bioformats2raw.layout"] = 3
    write_ome_zarr(tmp_path / "a.zarr" / "0", PIXELS, "0.4")
    assert np.array_equal(whole(open_slide(tmp_path / "a.zarr")), PIXELS)


def test_a_plain_zarr_group_is_refused(tmp_path):
    zarr.open_group(tmp_path / "a.zarr", mode="w")
    with pytest.raises(SlideError, match="no OME-Zarr image"):
        open_slide(tmp_path / "a.zarr")


def test_a_damaged_chunk_differs_from_a_vanished_folder(tmp_path):
    path = write_ome_zarr(tmp_path / "a.zarr", PIXELS)
    (path / "s1/c/0/0/0/0/0").write_bytes(b"damaged")
    slide = open_slide(path)
    with pytest.raises(UnreadableRegionError):
        slide.read(Box(0, 0, 9, 9))
    assert np.array_equal(slide.read(Box(128, 0, 256, 200)), PIXELS[:, 128:])
    path.rename(tmp_path / "b.zarr")
    with pytest.raises(SlideError, match="can no longer be read"):
        slide.read(Box(128, 0, 256, 200))
