import shutil
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from slides import writers
from slides.writers import retag, tissue, whole, write_pyramid

from napari_waveseg.arrays import Box
from napari_waveseg.errors import SettingsError, SlideError, UnknownPixelSizeError, UnreadableRegionError
from napari_waveseg.slides.readers import is_slide, open_slide, slides_in

PIXELS = tissue(256, 192)


def refusal(path):
    with pytest.raises(SlideError) as caught:
        open_slide(path)
    message = str(caught.value)
    assert message.startswith(f"{path.name} cannot be opened: ") and "\n" not in message
    return message


@pytest.mark.parametrize("name", ["a.svs", "a.png", "a.mrxs", "a.dcm"])
def test_missing_empty_and_non_image_files(tmp_path, name):
    path = tmp_path / name
    assert "no such file" in refusal(path)
    path.touch()
    assert "empty" in refusal(path)
    path.write_text("<html>Not found</html>")
    assert ("data folder" if name == "a.mrxs" else "not a slide") in refusal(path)


def test_a_folder_and_a_web_address_are_no_slides(tmp_path):
    assert "a folder" in refusal(tmp_path)
    with pytest.raises(SlideError, match="web address"):
        open_slide("https://example.invalid/a.zarr")


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg", "pyramid.tif"])
def test_a_file_cut_off_anywhere_is_refused_quietly(tmp_path, name, capfd, caplog):
    path = tmp_path / name
    write_pyramid(path, PIXELS) if name == "pyramid.tif" else Image.fromarray(PIXELS).save(path)
    data = path.read_bytes()
    for length in np.geomspace(5, len(data) - 40, 12).astype(int):
        path.write_bytes(data[:length])
        assert "cut off" in refusal(path)
    assert not capfd.readouterr().err and not caplog.records


@pytest.fixture(scope="module")
def small_tiff(tmp_path_factory):
    return write_pyramid(tmp_path_factory.mktemp("fuzz") / "a.tif", PIXELS)


@given(st.dictionaries(st.integers(4, 330), st.integers(0, 255), min_size=1, max_size=4))
def test_a_scrambled_header_gives_pixels_or_a_slide_error(small_tiff, changes):
    data = bytearray(small_tiff.read_bytes())
    for position, value in changes.items():
        data[position] = value
    small_tiff.with_name("b.tif").write_bytes(data)
    try:
        assert open_slide(small_tiff.with_name("b.tif")).read(Box(0, 0, 70, 70)).shape[:2] == (70, 70)
    except SlideError as error:
        assert str(error).startswith("b.tif ")


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"ImageWidth": 4 * 10**9}, "impossible size"),
        ({"ImageWidth": 10**6}, "fewer tiles"),
        ({"TileWidth": 2**20, "TileLength": 2**20}, "in one piece"),
        ({"Compression": 4242}, "cannot be decoded"),
    ],
)
def test_absurd_tiff_headers(tmp_path, tags, cause):
    assert cause in refusal(retag(write_pyramid(tmp_path / "a.tif", PIXELS, (1,)), **tags))


def test_an_absurd_png_header(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    struct.pack_into(">II", data, 16, 100_000, 100_000)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    assert "the limit is 1 GB" in refusal(tmp_path / "a.png")


def test_a_picture_is_read_by_its_content(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.svs", format="png")
    assert np.array_equal(whole(open_slide(tmp_path / "a.svs")), PIXELS)


def test_pixel_size_is_asked_for_and_can_be_given(small_tiff):
    with pytest.raises(UnknownPixelSizeError, match=r"a\.tif"):
        open_slide(small_tiff).require_pixel_size()
    assert open_slide(small_tiff, (0.25, 0.5)).require_pixel_size() == (0.25, 0.5)
    with pytest.raises(SettingsError):
        open_slide(small_tiff, 352.8)


@pytest.mark.parametrize(
    "change",
    [lambda path: path.unlink(), lambda path: write_pyramid(path, tissue(300))],
    ids=["gone", "changed"],
)
def test_a_vanished_or_changed_file_is_not_a_damaged_tile(tmp_path, change):
    slide = open_slide(write_pyramid(tmp_path / "a.tif", PIXELS))
    whole(slide)
    change(slide.path)
    for use in (whole, lambda slide: slide.fingerprint):
        with pytest.raises(SlideError, match=r"a\.tif") as caught:
            use(slide)
        assert not isinstance(caught.value, UnreadableRegionError)


def test_the_fingerprint_follows_the_content(tmp_path, small_tiff):
    copy = open_slide(shutil.copy(small_tiff, tmp_path / "renamed.svs"))
    other = open_slide(write_pyramid(tmp_path / small_tiff.name, tissue(256, 192, seed=1)))
    assert open_slide(small_tiff).fingerprint == copy.fingerprint != other.fingerprint


def test_slides_in_a_folder(tmp_path):
    for name in ("s10.svs", "s2.SVS", "S3.ndpi", ".s1.svs", "notes.txt", "s2.geojson", "s2.mask.png"):
        (tmp_path / name).touch()
    (tmp_path / "empty").mkdir()
    writers.write_ome_zarr(tmp_path / "s2.waveseg", PIXELS)
    writers.write_ome_zarr(tmp_path / "z.zarr", PIXELS)
    writers.write_mirax(tmp_path / "m.mrxs", PIXELS)
    writers.write_dicom(tmp_path, PIXELS)
    for number, file in enumerate(list(writers.write_dicom(tmp_path / "d", PIXELS).iterdir())):
        file.rename(file.with_name(f"IM{number}"))
    expected = ["1.2.3.1.dcm", "d", "m.mrxs", "s2.SVS", "S3.ndpi", "s10.svs", "z.zarr"]
    assert [path.name for path in slides_in(tmp_path)] == expected
    assert not is_slide(tmp_path) and open_slide(tmp_path / "d").width == 256


def test_a_tiff_needs_no_heavy_library(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS)
    script = (
        "import sys; from napari_waveseg.slides.readers import open_slide; open_slide(sys.argv[1]).refusal;"
        "sys.exit(str({'dask', 'zarr', 'openslide', 'pydicom'} & set(sys.modules) or '') or 0)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.tif"], check=True)
