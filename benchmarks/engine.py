"""The main job on the CPU, each figure beside its baseline from the same run. Times are wall time.

python benchmarks/engine.py --cache FOLDER [--scale 0.2]

Set WAVESEG_DATA to add the slide whose tissue is tiled from real fields. Needs the bench extra.
"""

# Only the standard library: a child's peak memory starts from that of its parent.
import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

WAVESEG = ("-m", "napari_waveseg")
JOBS = Path(__file__).with_name("engine_jobs.py")
SLIDES = Path(__file__).with_name("engine_slides.py")
_BYTES_IN_MAXRSS = 1 if sys.platform == "darwin" else 1024


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    output: str

    @property
    def answer(self) -> float:
        return json.loads(self.output.splitlines()[-1])


def python(*arguments: object) -> Run:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"Failed: {child.args}")
    return Run(time.perf_counter() - start, usage.ru_maxrss * _BYTES_IN_MAXRSS / 1e9, output)


def show(title: str, seconds: float, remark: str = "") -> None:
    print(f"  {title:<42}{seconds:8.2f} s   {remark}".rstrip(), flush=True)


def against_monai(slide: Path, out: Path) -> Run:
    ours = python(*WAVESEG, "segment", slide, "-o", out, "--device", "cpu")
    print(ours.output.splitlines()[0])
    show("waveseg segment, whole process", ours.seconds, f"peak {ours.gigabytes:.2f} GB")
    theirs = python(JOBS, "monai", slide, out)
    show("MONAI PatchInferer, whole process", theirs.seconds, f"peak {theirs.gigabytes:.2f} GB")
    dice = python(JOBS, "agreement", slide, out).answer
    print(
        f"  MONAI takes {theirs.seconds / ours.seconds:.1f}× as long; the results agree at Dice {dice:.3f}."
    )
    api = python(JOBS, "api", slide, out / "api").answer
    show("segment() and its regions, after imports", api, f"MONAI, after imports: {theirs.answer:.2f} s")
    print(f"  Without imports MONAI takes {theirs.answer / api:.1f}× as long.")
    return ours


def against_the_network(slide: Path, out: Path, ours: Run) -> None:
    alone = python(JOBS, "network", slide, out).answer
    show(
        "the network alone over the tissue area", alone, f"the command takes {ours.seconds / alone:.2f}× that"
    )


def start_up() -> None:
    print("Start-up, best of five")
    for title, arguments in {
        "Python doing nothing": ("-c", "pass"),
        "import napari_waveseg": ("-c", "import napari_waveseg"),
        "waveseg --help": (*WAVESEG, "--help"),
    }.items():
        show(title, min(python(*arguments).seconds for _ in range(5)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cache", type=Path, required=True, help="where the slides are built and kept")
    parser.add_argument("--scale", type=float, default=1, help="of the average slide's sides; 0.2 is quick")
    options = parser.parse_args()
    *slides, field = map(Path, python(SLIDES, options.cache, options.scale).output.splitlines())
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["WAVESEG_HOME"] = scratch
        for slide in slides:
            out = Path(scratch, slide.stem)
            against_the_network(slide, out, against_monai(slide, out))
        against_monai(field, Path(scratch, field.stem))
    start_up()


if __name__ == "__main__":
    main()
