"""Telling slides apart by content, whatever they are called."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from napari_waveseg.slides.level import Level
from napari_waveseg.slides.sample import patches

_SAMPLES, _FEWEST_SAMPLES, _SAMPLE_BYTES = 64, 8, 65536


def fingerprint_files(files: Sequence[Path]) -> str:
    """A hash of each file's size, both ends and evenly spaced samples; of all of a lone file up to 4 MB."""
    samples = max(_FEWEST_SAMPLES, _SAMPLES // len(files))
    return hashlib.sha256(b"".join(sorted(_digest(file, samples) for file in files))).hexdigest()[:32]


def _digest(path: Path, samples: int) -> bytes:
    size = path.stat().st_size
    samples = min(samples, size // _SAMPLE_BYTES + 2)
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for sample in range(samples):
            file.seek(max(0, size - _SAMPLE_BYTES) * sample // (samples - 1))
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.digest()


def fingerprint_pixels(levels: Sequence[Level]) -> str:
    """A hash of the size, and of samples of the finest level and the coarsest, which sees all the tissue."""
    digest = hashlib.sha256(str(levels[0].box.shape).encode())
    for level in (levels[0], *levels[1:][-1:]):
        for patch in patches(level):
            digest.update(patch.tobytes())
    return digest.hexdigest()[:32]
