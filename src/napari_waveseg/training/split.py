"""Holding out validation patients."""

from collections.abc import Sequence

import numpy as np

from napari_waveseg.cohort.manifest import Case
from napari_waveseg.errors import ManifestError

VALIDATION_SHARE = 0.15


def validation_patients(manifests: Sequence[Sequence[Case]], has_tumour: set[str], seed: int) -> set[str]:
    """Some patients with tumour and some without from each manifest, unless its `split` column decides."""
    cases = [case for manifest in manifests for case in manifest]
    kept = {case.patient_key for case in cases if case.split == "train"}
    held = {case.patient_key for case in cases if case.split == "validation"}
    if both := kept & held:
        raise ManifestError(f"Patient {min(both)} is marked for both training and validation.")
    random = np.random.default_rng(seed)
    for manifest in manifests:
        if any(case.split == "validation" for case in manifest):
            continue
        free = {case.patient_key for case in manifest} - kept
        for group, least in ((free & has_tumour, 1), (free - has_tumour, 0)):
            count = min(max(least, round(VALIDATION_SHARE * len(group))), max(0, len(group) - 1))
            held |= set(random.permutation(sorted(group))[:count].tolist())
    if not held & has_tumour or not has_tumour - held:
        raise ManifestError(
            "Training needs at least two patients with tumour: one to learn from, one to validate."
        )
    return held
