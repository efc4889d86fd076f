"""Times annotation files in and out, in CPU seconds.

python benchmarks/annotation_files.py [polygons] [masks]
"""

import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
import shapely

from napari_waveseg.annotations.formats import read_annotations, write_annotations
from napari_waveseg.annotations.region import Annotations, Region
from napari_waveseg.slides.level import ArrayLevel
from napari_waveseg.slides.pixel_size import PixelSize
from napari_waveseg.slides.slide import Slide

AVERAGE_SLIDE = (43_443, 28_645)
POINTS, PITCH = 32, 120


def glands(count: int) -> Annotations:
    """Ragged discs on a grid, with two measurements each and a hole in every fifth."""
    random, side = np.random.default_rng(0), int(np.ceil(np.sqrt(count)))
    turn = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
    rings = random.uniform(40, 55, (count, POINTS, 1)) * np.column_stack([np.cos(turn), np.sin(turn)])
    regions = []
    for index, ring in enumerate(rings):
        centre = (np.array(divmod(index, side)) + 0.5) * PITCH
        polygon = shapely.Polygon(centre + ring, [] if index % 5 else [centre + ring[::2] / 3])
        regions.append(Region(polygon, measurements={"Area µm²": polygon.area / 4, "Probability": 0.9}))
    return Annotations(regions, {"model": "benchmark"})


def there_and_back(path: Path, annotations: Annotations, slide: Slide | None = None) -> tuple[float, float]:
    start = time.process_time()
    write_annotations(path, annotations, slide)
    written = time.process_time()
    back = read_annotations(path, slide)
    read = time.process_time()
    before, after = (sum(region.polygon.area for region in side.regions) for side in (annotations, back))
    assert abs(after / before - 1) < 1e-4
    return written - start, read - written


def polygons(folder: Path) -> None:
    few, many = glands(5_000), glands(50_000)
    for suffix in (".geojson", ".xml", ".aperio.xml"):
        baseline = np.median([there_and_back(folder / f"few{suffix}", few) for _ in range(3)], axis=0)
        seconds = there_and_back(folder / f"many{suffix}", many)
        for step, short, long in zip(("export", "import"), baseline, seconds, strict=True):
            print(
                f"{suffix:12} {step}  5,000: {short:5.2f} s  50,000: {long:5.2f} s  ratio {long / short:4.1f}"
            )


def mask(folder: Path, times_the_area: int) -> str:
    width, height = (round(side * times_the_area**0.5) for side in AVERAGE_SLIDE)
    level = ArrayLevel(np.broadcast_to(np.uint8(255), (height, width, 3)))
    slide = Slide(Path("blank.svs"), [level], PixelSize(0.5, 0.5))
    mass = shapely.Point(0.75 * width, 0.5 * height).buffer(height / 5, quad_segs=10_000)
    annotations = Annotations([*glands(5_000 * times_the_area).regions, Region(mass)])
    memory: list[int] = []
    threading.Thread(target=watch_memory, args=[memory], daemon=True).start()
    written, read = there_and_back(folder / "mask.tif", annotations, slide)
    peak = max(memory) >> 20
    return f"mask {width:,} × {height:,}: export {written:.1f} s, import {read:.1f} s, peak {peak} MB"


def watch_memory(samples: list[int]) -> None:
    process = psutil.Process()
    while True:
        samples.append(process.memory_info().rss)
        time.sleep(0.05)


def masks(folder: Path) -> None:
    for times_the_area in (1, 10):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # so that the peak is its own
            print(fresh.submit(mask, folder, times_the_area).result())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("polygons", "masks"):
            {"polygons": polygons, "masks": masks}[part](Path(scratch))
