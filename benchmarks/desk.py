"""Times correcting, measuring and tuning on an average slide of about 2,000 regions, in CPU seconds.

python benchmarks/desk.py [edits] [reopening] [lesions] [metrics]

Each figure stands beside the plain way of doing the same work, timed in the same run.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import shapely

from napari_waveseg.analysis.analysis import Analysis
from napari_waveseg.analysis.folder import Folder
from napari_waveseg.analysis.record import Record, SlideFacts
from napari_waveseg.annotations.raster import rasterise
from napari_waveseg.annotations.region_set import RegionSet
from napari_waveseg.arrays import cut_out
from napari_waveseg.maps.grid import MASK_STEP, Grid
from napari_waveseg.maps.outlines import trace_maps
from napari_waveseg.maps.store import Maps, Status, cells_of
from napari_waveseg.measure.reference import Reference
from napari_waveseg.measure.search import PAPER_GRID, search_grid
from napari_waveseg.models.model import load_model
from napari_waveseg.slides.synthetic import SyntheticSlide
from napari_waveseg.wavelet.fusion import Fusion
from napari_waveseg.wavelet.haar import BANDS

WIDTH, HEIGHT, MPP = 43_443, 28_645, 0.5
FUSION = Fusion("wwe", (0.6, 1.8, 1.8, 3.0), 0.5)
EDITS = 5000


def fabricate(path: Path) -> Path:
    """Noisy maps of small glands in most fragments, and one sprawling region in each of three."""
    random, info = np.random.default_rng(0), load_model().info
    facts = SlideFacts(
        name="average", path="", fingerprint="0", width=WIDTH, height=HEIGHT, origin=(0, 0), synthetic=True
    )
    folder = Folder(path, Record(slide=facts, pixel_size=(MPP, MPP), model=info, fusion=FUSION))
    folder.update()
    grid = Grid(WIDTH, HEIGHT, (1.0, 1.0), 8)
    fragments = shapely.get_parts(SyntheticSlide(WIDTH, HEIGHT).tissue)
    coarse = grid.cells.over(MASK_STEP)
    logits = cv2.GaussianBlur(random.standard_normal(coarse.shape, np.float32), (0, 0), 1.6) * 17 - 2.5
    logits += 4.5 * rasterise(shapely.buffer(fragments[:3], -700), coarse, grid.mask_scale)
    logits = cv2.resize(logits, None, fx=MASK_STEP, fy=MASK_STEP, interpolation=cv2.INTER_CUBIC)
    tissue = rasterise(fragments, coarse, grid.mask_scale)
    maps = Maps.create(folder.maps(info.digest, (MPP, MPP)), grid, BANDS, tissue, (0.7, 0.7))

    def values(chunk: tuple[int, int]) -> np.ndarray:
        noise = cv2.blur(random.standard_normal((64, 64, 4), np.float32), (5, 5)) * (2, 4, 4, 6)
        return (255 / (1 + np.exp(-cut_out(logits, cells_of(chunk))[..., None] - noise))).astype(np.uint8)

    maps.write({chunk: values(chunk) for chunk in maps.chunks(Status.PENDING)})
    truth = trace_maps(maps, Fusion("wae", (3, 1, 1, 0.3), 0.6))
    folder.write_reference(Reference("truth", truth, shapely.box(0, 0, WIDTH, HEIGHT)))
    maps.close()
    return path


def timed(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    work()
    return clock() - start


def show(what: str, seconds: float, bar: str, baseline: str, baseline_seconds: float) -> None:
    print(
        f"{what:42}{seconds * 1e3:8.1f} ms  {bar:12}{baseline}: {baseline_seconds * 1e3:.1f} ms", flush=True
    )


def strokes(polygons: list[shapely.Polygon], count: int) -> list[shapely.Polygon]:
    """Short brush strokes from the polygons' edges."""
    random = np.random.default_rng(1)
    starts = random.choice(shapely.get_coordinates(polygons), count)
    lines = shapely.linestrings(starts[:, None] + random.normal(0, 20, (count, 3, 2)).cumsum(axis=1))
    return list(shapely.buffer(lines, 15, quad_segs=4))


def by_size(analysis: Analysis) -> list[shapely.Polygon]:
    return sorted((region.polygon for region in analysis.regions()), key=lambda polygon: polygon.area)


def edits(path: Path) -> None:
    def bare_write() -> None:
        with (path / "probe").open("wb") as file:
            file.write(bytes(4096))
            file.flush()
            os.fsync(file.fileno())

    with Analysis.open(path) as analysis:
        desk, polygons = analysis.corrections, by_size(analysis)
        disk = timed(bare_write, time.perf_counter)
        saving = [timed(lambda s=s: desk.add(s), time.perf_counter) for s in strokes(polygons, 50)]
        show("Stroke on disk (wall clock, slowest)", max(saving), "bar 100 ms", "write and fsync", disk)
        for name, targets in (("small", polygons[:-3]), ("sprawling", polygons[-3:])):
            analysis.regions()
            desk.add(stroke := strokes(targets, 1)[0])
            plain = timed(lambda s=stroke: shapely.union(shapely.MultiPolygon(polygons), s))
            show(f"Stroke applied to a {name} region", timed(analysis.regions), "", "one overlay", plain)
        lesions = analysis.lesions()
        for verb, lesion in (
            (desk.accept, lesions[0]),
            (desk.reject, max(lesions, key=lambda x: len(x.regions))),
        ):
            plain = timed(lambda x=lesion: shapely.MultiPolygon([r.polygon for r in x.regions]).buffer(200))
            what = f"{verb.__name__.title()} {lesion.area_mm2:.1f} mm², {len(lesion.regions)} regions"
            show(what, timed(lambda v=verb, x=lesion: v(x)), "bar 100 ms", "buffering them", plain)
            show("  applied", timed(analysis.regions), "", "buffering them", plain)


def reopening(path: Path) -> None:
    for name, targets in (("scattered", slice(-3)), ("piled", slice(-3, None))):
        (path / "edits.sqlite").unlink(missing_ok=True)
        with Analysis.open(path) as analysis:
            for index, stroke in enumerate(strokes(by_size(analysis)[targets], EDITS)):
                (analysis.corrections.erase if index % 2 else analysis.corrections.add)(stroke)
            regions, log = RegionSet(analysis.traced().model_regions), analysis.corrections.log.edits

        def singly(regions: RegionSet = regions, some: list = log[: EDITS // 50]) -> None:
            for edit in some:
                touched = regions.meeting(edit.zone)
                regions.swap(touched, edit.outcome(touched))

        def reopen() -> None:
            with Analysis.open(path) as analysis:
                analysis.regions()

        what = f"Reopen after {EDITS:,} {name} edits"
        show(what, timed(reopen), "bar 2 s", "the edits one by one, from 2%", timed(singly) * 50)


def lesions(path: Path) -> None:
    with Analysis.open(path) as analysis:
        maps = analysis.maps
        tracing = timed(analysis.regions)
        polygons = by_size(analysis)
        fusing = timed(lambda: [FUSION.score(maps.read(block)) for block in maps.blocks(512)])
        what = f"Trace {len(polygons):,} regions, {shapely.get_num_coordinates(polygons).sum():,} points"
        show(what, tracing, "bar 1 s", "fusing alone", fusing)
        plain = timed(lambda: shapely.union_all(shapely.buffer(polygons, 250)))
        for what, doubtful in (("List lesions", False), ("List most doubtful first", True)):
            show(what, timed(lambda d=doubtful: analysis.lesions(d)), "", "buffering", plain)
            analysis.corrections.add(strokes(polygons[:1000], 1)[0])
            show(
                "  again after a stroke",
                timed(lambda d=doubtful: analysis.lesions(d)),
                "",
                "buffering",
                plain,
            )


def metrics(path: Path) -> None:
    with Analysis.open(path) as analysis:
        scoring = analysis.scoring
        exact = timed(scoring.score)
        show("Take samples, once", timed(scoring.samples), "", "tracing and overlaying", exact)
        samples = scoring.samples()
        one = timed(lambda: samples.score(FUSION))
        show(
            f"Slider to metrics, {len(samples.values):,} rows",
            one,
            "bar 250 ms",
            "tracing and overlaying",
            exact,
        )
        points = len(list(product(PAPER_GRID, repeat=4)))
        show(
            "10,000-point search",
            timed(lambda: search_grid(samples, FUSION)),
            "bar 5 s",
            "each point",
            one * points,
        )
        show("Fit, with refining", timed(scoring.fit), "", "each point", one * points)
        show("Dice curves", timed(scoring.curves), "", "each point", one * 219)
        for name, bounds in (
            ("a lesion", by_size(analysis)[-1].bounds),
            ("the slide", (0, 0, WIDTH, HEIGHT)),
        ):
            line, box = (bounds[:2], bounds[2:]), analysis.maps.grid.cells_under(bounds)
            analysis.profile(line)
            plain = timed(lambda box=box: FUSION.score(analysis.maps.read(box)))
            show(
                f"Profile across {name}",
                timed(lambda x=line: analysis.profile(x)),
                "bar 10 ms",
                "fusing its box",
                plain,
            )


def main() -> None:
    parts = {part.__name__: part for part in (edits, reopening, lesions, metrics)}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["WAVESEG_HOME"] = scratch
        original = fabricate(Path(scratch, "average.waveseg"))
        for name in sys.argv[1:] or parts:
            parts[name](shutil.copytree(original, Path(scratch, f"{name}.waveseg")))


if __name__ == "__main__":
    main()
