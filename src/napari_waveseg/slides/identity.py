"""Telling slides apart by content, whatever they are called."""

import hashlib
from pathlib import Path

_SAMPLES, _SAMPLE_BYTES = 64, 65536


def fingerprint(path: Path) -> str:
    """A hash of the file's size, both ends and evenly spaced samples; up to 4 MB, of all of it."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for sample in range(_SAMPLES):
            file.seek(max(0, size - _SAMPLE_BYTES) * sample // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:32]
