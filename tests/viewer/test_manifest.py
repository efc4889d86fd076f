from npe2 import PluginManifest

from napari_waveseg.annotations.formats import READ_SUFFIXES
from napari_waveseg.slides.readers import SLIDE_SUFFIXES


def test_napari_offers_our_reader_for_every_ending_that_we_read():
    (reader,) = PluginManifest.from_distribution("napari-waveseg").contributions.readers
    assert set(reader.filename_patterns) == {f"*{suffix}" for suffix in (*SLIDE_SUFFIXES, *READ_SUFFIXES)}
