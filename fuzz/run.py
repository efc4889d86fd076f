"""Fuzzes one group of parsers with atheris: python fuzz/run.py TARGET FOLDER [--seconds 600]

An input is one byte that picks a file of a generated sample, then the bytes that replace that file.
FOLDER keeps the corpus, and one input for each kind of fault. Linux only, as it caps its own memory.
"""

import argparse
import hashlib
import logging
import os
import random
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

import atheris

TARGETS = {
    "geojson": ("geojson",),
    "xml": ("xml",),
    "manifests": ("manifests",),
    "slides": ("slides", "masks"),
    "stored": ("models", "analyses"),
}
MEMORY_BYTES = 4 << 30
HANG_SECONDS = 60

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
with atheris.instrument_imports(include=["napari_waveseg"], enable_loader_override=False):
    from limits import damage, samples, verdict


class Campaign:
    def __init__(self, target: str, folder: Path, seconds: float) -> None:
        self.folder, self.scratch = folder, Path(tempfile.mkdtemp())
        os.environ["WAVESEG_HOME"] = str(self.scratch / "home")
        made = [sample for group in TARGETS[target] for sample in getattr(samples, group)(self.scratch)]
        self.files = [(sample, part) for sample in made for part in sample.parts]
        for name in ("corpus", "faults"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        for number, (_, part) in enumerate(self.files):
            (folder / "corpus" / f"seed-{number}").write_bytes(bytes([number]) + part.read_bytes())
        self.kinds: set[str] = set()
        self.runs, self.start, self.seconds = 0, time.process_time(), seconds

    def try_input(self, data: bytes) -> None:
        sample, part = self.files[data[0] % len(self.files) if data else 0]
        with verdict.replaced(sample, part, data[1:]) as path:
            fault = verdict.fault_in(sample.use, path)
        if fault and (kind := fault.partition(": ")[0]) not in self.kinds:
            self.kinds.add(kind)
            kept = self.folder / "faults" / hashlib.sha256(kind.encode()).hexdigest()[:8]
            kept.write_bytes(data)
            print(f"FAULT {kept} ({part.name}): {fault}", flush=True)
        self.runs += 1
        if (spent := time.process_time() - self.start) > self.seconds:
            print(f"DONE {spent:.0f} CPU seconds, {self.runs} runs, {len(self.kinds)} faults", flush=True)
            shutil.rmtree(self.scratch)
            os._exit(bool(self.kinds))  # libFuzzer itself can stop only by the clock


def mutate(data: bytes, largest: int, seed: int) -> bytes:
    chance = random.Random(seed)
    if chance.random() < 0.4:
        return atheris.Mutate(data, largest)
    return (data[:1] + damage.damaged(data[1:], chance))[:largest]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    logging.root.addHandler(logging.NullHandler())  # the mutator itself parses damaged files
    campaign = Campaign(options.target, options.folder, options.seconds)
    flags = [f"-timeout={HANG_SECONDS}", f"-artifact_prefix={options.folder}/faults/", "-print_final_stats=1"]
    atheris.Setup(
        [sys.argv[0], str(options.folder / "corpus"), *flags], campaign.try_input, custom_mutator=mutate
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
