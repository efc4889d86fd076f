"""Times map export, in CPU seconds, at the average slide and at ten times its area.

python benchmarks/map_export.py
"""

import os
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
import shapely
from annotation_files import AVERAGE_SLIDE, watch_memory

from napari_waveseg.analysis.folder import Folder
from napari_waveseg.analysis.record import Record, SlideFacts
from napari_waveseg.annotations.raster import rasterise
from napari_waveseg.exports.formats import export
from napari_waveseg.maps.grid import CHUNK, MASK_STEP, Grid
from napari_waveseg.maps.store import Maps, Status
from napari_waveseg.models.card import Card, ModelInfo
from napari_waveseg.models.recipe import CELL, Recipe
from napari_waveseg.slides.pixel_size import PixelSize
from napari_waveseg.slides.synthetic import SyntheticSlide

SIZE = PixelSize(0.5, 0.5)


def fabricate(path: Path, width: int, height: int) -> None:
    """An analysis of 15% tissue, whose maps are smooth noise that repeats nowhere."""
    model = ModelInfo(card=Card(name="benchmark"), recipe=Recipe(name="wavelet"), digest="0")
    facts = SlideFacts(
        name="slide", path="", fingerprint="0", width=width, height=height, origin=(0, 0), synthetic=True
    )
    folder = Folder(path, Record(slide=facts, pixel_size=SIZE, model=model))
    folder.update()
    grid = Grid.fit(width, height, SIZE, model.recipe.mpp, CELL)
    fragments = shapely.get_parts(SyntheticSlide(width, height).tissue)
    tissue = rasterise(fragments, grid.cells.over(MASK_STEP), grid.mask_scale)
    maps = Maps.create(folder.maps(model.digest, SIZE), grid, model.recipe.members, tissue, (1, 0))
    random, chunks = np.random.default_rng(0), maps.chunks(Status.PENDING)
    for first in range(0, len(chunks), 500):
        coarse = {
            chunk: random.integers(0, 256, (8, 8, 4), np.uint8) for chunk in chunks[first : first + 500]
        }
        maps.write({chunk: cv2.resize(values, (CHUNK, CHUNK)) for chunk, values in coarse.items()})
    maps.close()


def measure(analysis: Path, out: Path) -> str:
    memory: list[int] = []
    threading.Thread(target=watch_memory, args=[memory], daemon=True).start()
    start = time.process_time()
    export(analysis, out)
    seconds = time.process_time() - start
    size = sum(file.stat().st_size for file in [out, *out.rglob("*")] if file.is_file())
    return f"{seconds:.1f} s, peak {max(memory) >> 20} MB, file {size >> 20} MB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["WAVESEG_HOME"] = scratch
        for times_the_area in (1, 10):
            width, height = (round(side * times_the_area**0.5) for side in AVERAGE_SLIDE)
            fabricate(analysis := Path(scratch, f"{times_the_area}.waveseg"), width, height)
            for suffix in (".ome.tif", ".ome.zarr"):
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # so that the peak is its own
                    result = fresh.submit(measure, analysis, analysis.with_suffix(suffix)).result()
                print(f"{suffix:9} {width:,} × {height:,}: {result}")
