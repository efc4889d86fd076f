"""What the sections run things with."""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks.figures import Figure, emitted
from benchmarks.harness.inputs import Inputs
from benchmarks.harness.process import Run, run

_SHORT_S = 12


@dataclass
class Bench:
    inputs: Inputs
    scratch: Path
    repeats: int
    _segmented: dict[str, Path] = field(default_factory=dict)

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def python(self, *arguments: object) -> Run:
        return run([sys.executable, *arguments])

    def waveseg(self, *arguments: object) -> Run:
        return self.python("-m", "napari_waveseg", *arguments)

    def figures(self, module: str, *arguments: object) -> list[Figure]:
        """What a module of this package measures itself, and then its whole process."""
        done = self.python("-m", f"benchmarks.{module}", *arguments)
        return [*emitted(done.output), done.figure("The whole process")]

    def median(self, once: Callable[[], Run]) -> Run:
        """The median time and the highest peak of several runs; a long one is not repeated."""
        runs = [once()]
        runs += [once() for _ in range(self.repeats - 1 if runs[0].seconds < _SHORT_S else 0)]
        middle = sorted(runs, key=lambda done: done.seconds)[len(runs) // 2]
        return replace(middle, gigabytes=max(done.gigabytes for done in runs))

    def segment(self, name: str, out: Path | None = None) -> Run:
        out = out or self.folder()
        done = self.waveseg("segment", self.inputs.slide(name), "-o", out, "--device", "cpu")
        self._segmented[name] = out
        return done

    def analysis(self, name: str) -> Path:
        """The input's finished analysis; its GeoJSON lies beside it."""
        if name not in self._segmented:
            self.segment(name)
        return self._segmented[name] / self.inputs.slide(name).with_suffix(".waveseg").name
