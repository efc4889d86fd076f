"""A script's way through the Python API. Each step pays for what it is the first to import.

python -m benchmarks.api SLIDE
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

import napari_waveseg as waveseg
from benchmarks.figures import emit


@contextmanager
def step(what: str) -> Iterator[None]:
    start = perf_counter()
    yield
    emit(what, perf_counter() - start)


def main(path: str, out: Path) -> None:
    with step("open_slide"):
        slide = waveseg.open_slide(path)
    with step("Its coarsest level, through dask"), slide:
        slide.levels[-1].compute()
    for what in ("segment, and its regions", "The same again, with the work done"):
        with step(what), waveseg.segment(path, out=out, device="cpu") as analysis:
            analysis.regions()
    with waveseg.Analysis.open(analysis.folder) as analysis:
        with step("New regions and a summary at another threshold"):
            analysis.fusion = analysis.fusion.changed(threshold=0.6)
            analysis.summary()
        from napari_waveseg.exports.formats import FORMATS  # not earlier, or no step would pay for it

        for suffix in (form.suffixes[0] for form in FORMATS.values()):
            with step(f"export {suffix}"):
                waveseg.export(analysis, out / f"export{suffix}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
