"""Scanner formats, against the pixels that were written and against OpenSlide."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openslide
import pytest
from slides import writers
from slides.writers import difference, shrunk, tissue, whole

from napari_waveseg.arrays import Box
from napari_waveseg.errors import SlideError, UnreadableRegionError
from napari_waveseg.slides.readers import open_slide

PIXELS = tissue()
VENDORS = {
    "aperio": (writers.write_svs, "a.svs", 0.25),
    "hamamatsu": (writers.write_ndpi, "a.ndpi", 0.5),
    "philips": (writers.write_philips, "a.tiff", 0.25),
    "leica": (writers.write_leica, "a.scn", 0.5),
    "ventana": (writers.write_ventana, "a.bif", 0.25),
    "mirax": (writers.write_mirax, "a.mrxs", 0.25),
    "dicom": (writers.write_dicom, "a", 0.25),
}


def written(vendor, folder):
    write, name, _ = VENDORS[vendor]
    return write(folder / name, PIXELS)


@pytest.mark.parametrize("vendor", VENDORS)
def test_size_and_colours_equal_openslides(vendor, tmp_path):
    slide = open_slide(written(vendor, tmp_path))
    theirs = openslide.OpenSlide(slide.files[-1] if vendor == "dicom" else slide.path)
    assert theirs.properties["openslide.vendor"] == vendor
    assert (slide.width, slide.height) == theirs.dimensions
    assert (slide.mpp, slide.refusal) == (pytest.approx(VENDORS[vendor][2]), None)
    left, top = slide.origin
    expected = np.asarray(theirs.read_region((left + 30, top + 21), 0, (400, 300)))[..., :3]
    assert np.array_equal(slide.read(Box(left + 30, top + 21, left + 430, top + 321)), expected)


@pytest.mark.parametrize("vendor", VENDORS)
def test_the_picture_stays_in_place_at_every_zoom(vendor, tmp_path):
    slide = open_slide(written(vendor, tmp_path))
    left, top = slide.origin
    for factor in (1, 2, 4, 8):
        box = Box(left, top, left + 512, top + 384).over(factor)
        assert difference(slide.read(box, (factor, factor)), shrunk(PIXELS, factor)) < 2


@pytest.mark.parametrize("vendor", ["aperio", "hamamatsu", "philips", "leica", "ventana"])
def test_content_wins_over_a_wrong_suffix(vendor, tmp_path):
    path = written(vendor, tmp_path)
    expected = whole(open_slide(path))
    assert np.array_equal(whole(open_slide(path.rename(tmp_path / "b.png"))), expected)


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_cut_off_file_is_refused_quietly(vendor, tmp_path, capfd, caplog):
    slide = open_slide(written(vendor, tmp_path))
    largest = max((file for file in slide.files if file.is_file()), key=lambda file: file.stat().st_size)
    slide.close()
    largest.write_bytes(largest.read_bytes()[: largest.stat().st_size * 2 // 3])
    with pytest.raises(SlideError, match=f"^{slide.name} cannot be opened: .*cut off"):
        open_slide(slide.path)
    assert not capfd.readouterr().err and not caplog.records


def test_thumbnail_label_and_macro_are_no_levels(tmp_path):
    slide = open_slide(written("aperio", tmp_path))
    assert [level.shape for level in slide.levels] == [(384, 512, 3), (96, 128, 3)]


def test_leica_glass_around_the_scan_is_white_and_gives_the_origin(tmp_path):
    slide = open_slide(written("leica", tmp_path))
    assert slide.origin == (128, 64)
    assert (slide.read(Box(0, 0, 128, 700)) == 255).all()


def test_ndpi_gives_its_offset_from_the_centre(tmp_path):
    assert open_slide(written("hamamatsu", tmp_path)).centre_offset_nm == (1200, -3400)
    assert open_slide(written("aperio", tmp_path)).centre_offset_nm is None


def test_mirax_tiles_never_scanned_are_white(tmp_path):
    slide = open_slide(
        writers.write_mirax(tmp_path / "a.mrxs", PIXELS, unscanned=lambda x, y: x < 2 or y < 1)
    )
    assert slide.origin == (128, 64)
    assert (whole(slide)[:, :128] == 255).all()
    assert {tmp_path / "a.mrxs", tmp_path / "a", tmp_path / "a" / "Data0000.dat"} <= set(slide.files)


def test_mirax_without_its_folder_is_not_taken_for_its_preview(tmp_path):
    path = written("mirax", tmp_path).rename(tmp_path / "b.mrxs")
    with pytest.raises(SlideError, match="data folder, b, is not beside it"):
        open_slide(path)


def test_a_dicom_series_is_the_same_slide_by_any_of_its_files(tmp_path):
    folder = writers.write_dicom(tmp_path / "1.2.840", PIXELS, mpp=(0.25, 0.5))
    slides = [open_slide(path) for path in (folder, *folder.iterdir())]
    assert len({(slide.fingerprint, slide.width, slide.pixel_size) for slide in slides}) == 1
    assert (slides[0].pixel_size, slides[0].stem) == ((0.25, 0.5), "1.2.840")
    writers.write_dicom(folder, tissue(seed=1), series="1.2.4")
    assert open_slide(folder / "1.2.3.1.dcm").fingerprint == slides[0].fingerprint
    with pytest.raises(SlideError, match="holds 2 DICOM slides"):
        open_slide(folder)


@pytest.mark.parametrize("vendor", ["aperio", "philips"])
def test_a_damaged_tile_leaves_the_others_readable_in_every_thread(vendor, tmp_path, capfd):
    path = written(vendor, tmp_path)
    writers.damage_tile(path, 9)
    slide = open_slide(path)

    def is_readable(box):
        try:
            return difference(slide.read(box), PIXELS[box.slices]) < 2
        except UnreadableRegionError:
            return False

    with ThreadPoolExecutor(4) as pool:
        readable = list(pool.map(is_readable, list(Box.of(PIXELS).tiles(64)) * 2))
    assert readable == [index != 9 for index in range(48)] * 2
    assert not capfd.readouterr().err


def test_trestle_tiles_overlap(tmp_path):
    path = writers.write_pyramid(
        tmp_path / "a.tif", PIXELS, (1,), software="MedScan", description="OverlapsXY= 8 8"
    )
    assert open_slide(path).width == openslide.OpenSlide(path).dimensions[0] == 512 - 7 * 8
