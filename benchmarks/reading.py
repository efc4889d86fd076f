"""Reading speed, each figure beside its baseline from the same run. Times are CPU time.

python benchmarks/reading.py [SLIDE...]
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import openslide
import tifffile
import tiffslide

from napari_waveseg.arrays import Array, Box
from napari_waveseg.slides.readers import open_slide
from napari_waveseg.slides.resample import shrink
from napari_waveseg.slides.synthetic import SyntheticSlide
from napari_waveseg.slides.tissue import MASK_MPP, find_tissue

Read = Callable[[Box], Array]
ROUNDS, READS, WINDOW = 3, 30, 2400


def milliseconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return (time.process_time() - start) * 1000


def per_read(opener: Callable[[], Read], boxes: list[Box]) -> float:
    """The best of a few rounds, each on a newly opened slide, so that no round inherits a cache."""

    def read_all(read: Read) -> None:
        for box in boxes:
            read(box)

    return min(milliseconds(partial(read_all, opener())) for _ in range(ROUNDS)) / len(boxes)


def with_openslide(path: Path) -> Read:
    slide = openslide.OpenSlide(open_slide(path).files[-1] if path.is_dir() else path)
    return lambda box: np.asarray(slide.read_region(box[:2], 0, box.shape[::-1]))[..., :3]


def with_tiffslide(path: Path) -> Read:
    slide = tiffslide.TiffSlide(path)
    return lambda box: slide.read_region(box[:2], 0, box.shape[::-1], as_array=True)


def random_boxes(path: Path, side: int, count: int) -> list[Box]:
    slide = open_slide(path)
    room = np.maximum([slide.width - side, slide.height - side], 1)
    corners = np.random.default_rng(0).integers(0, room, (count, 2)).tolist()
    return [Box(x, y, x + side, y + side).clip(slide.stored[0].box) for x, y in corners]


def report(what: str, ours: float, baseline: str, theirs: float) -> None:
    print(f"  {what:<28}{ours:8.1f} ms   {baseline:<24}{theirs:8.1f} ms   {ours / theirs:.2f}× the time")


def compare_random_reads(path: Path) -> None:
    boxes = random_boxes(path, 1024, READS)
    ours = per_read(lambda: open_slide(path).read, boxes)
    for name, opener in (("OpenSlide", with_openslide), ("tiffslide", with_tiffslide)):
        try:
            report("random 1024² read", ours, name, per_read(partial(opener, path), boxes))
        except Exception as error:
            print(f"  {name} cannot read it ({type(error).__name__})")


def bare_decoding(path: Path, boxes: Iterable[Box]) -> float:
    """The time to decode the JPEG tiles under the boxes, once they are in memory."""
    with tifffile.TiffFile(path) as file:
        page, streams = file.pages.first, []
        for box in boxes:
            for tile in box.over(page.tilewidth).tiles(1):
                index = tile.top * page.chunked[1] + tile.left
                file.filehandle.seek(page.dataoffsets[index])
                streams.append(file.filehandle.read(page.databytecounts[index]))

    def decode_all() -> None:
        for stream in streams:
            imagecodecs.jpeg8_decode(stream)

    return min(milliseconds(decode_all) for _ in range(ROUNDS))


def compare_windows(path: Path) -> None:
    def whole_then_halved() -> Read:
        slide = open_slide(path)
        return lambda box: shrink(slide.read(box), box.over(2))

    def reduced() -> Read:
        slide = open_slide(path)
        return lambda box: slide.read(box.over(2), (2, 2))

    boxes = list(Box(1, 1, 4, 3).times(WINDOW).tiles(WINDOW))[::2]
    ours = per_read(lambda: open_slide(path).read, boxes)
    report(f"{WINDOW}² window", ours, "its JPEG decoding alone", bare_decoding(path, boxes) / len(boxes))
    report(
        "the same at half size",
        per_read(reduced, boxes),
        "decode, then average",
        per_read(whole_then_halved, boxes),
    )


def time_first_look(path: Path) -> None:
    opening = min(milliseconds(lambda: open_slide(path)) for _ in range(ROUNDS))
    with suppress(openslide.OpenSlideError):
        report("opening", opening, "OpenSlide", milliseconds(lambda: with_openslide(path)))
    slide = open_slide(path)
    if slide.mpp and not slide.refusal:
        scale = MASK_MPP / slide.mpp
        print(f"  {'tissue mask':<28}{milliseconds(lambda: find_tissue(slide, (scale, scale))):8.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slides", nargs="*", type=Path, help="by default, three synthetic slides")
    slides = parser.parse_args().slides
    for path in slides:
        print(path.name)
        compare_random_reads(path)
        time_first_look(path)
    if slides:
        return
    with tempfile.TemporaryDirectory() as folder:
        print("12,000 × 10,000, mostly tissue")
        dense = SyntheticSlide(12_000, 10_000, tissue=0.9, fragments=1).write(Path(folder, "dense.tif"))
        compare_random_reads(dense)
        compare_windows(dense)
        for width, height, tissue in ((43_443, 28_645, 0.15), (150_000, 100_000, 0.05)):
            print(f"{width:,} × {height:,}, {tissue:.0%} tissue")
            path = SyntheticSlide(width, height, tissue=tissue).write(Path(folder, f"{width}.tif"))
            compare_random_reads(path)
            time_first_look(path)


if __name__ == "__main__":
    main()
