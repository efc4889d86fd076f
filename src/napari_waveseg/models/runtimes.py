"""Choosing where a model runs."""

import importlib.util
import multiprocessing
import os
import platform
import shutil
import sys
from typing import Protocol

from napari_waveseg.arrays import Array
from napari_waveseg.errors import ModelError, SettingsError
from napari_waveseg.models.model import Model

DEVICES = ("auto", "cpu", "cuda", "mps")


class Runtime(Protocol):
    batch: int
    """Windows that it takes at once."""
    lanes: int
    """Threads that should feed it."""

    def predict(self, bands: Array) -> Array:
        """From a batch of `network_input` to (batch, y, x, member) probabilities by cell, 0 to 255."""

    def close(self) -> None: ...


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else multiprocessing.cpu_count()


def has_torch() -> bool:
    return importlib.util.find_spec("segmentation_models_pytorch") is not None


def require_torch(work: str) -> None:
    if not has_torch():
        raise ModelError(f'{work} needs torch: run pip install ".[torch]" in the napari-waveseg folder.')


def likely_gpu() -> str | None:
    """Looks without importing torch, which takes seconds."""
    if not has_torch():
        return None
    if shutil.which("nvidia-smi"):
        return "cuda"
    return "mps" if (platform.system(), platform.machine()) == ("Darwin", "arm64") else None


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise SettingsError(f"There is no device {device!r}; the devices are {', '.join(DEVICES)}.")


def open_runtime(model: Model, device: str = "auto", threads: int | None = None) -> Runtime:
    """`auto` takes a GPU where torch can use one, and the CPU otherwise."""
    check_device(device)
    threads = threads or cores()
    gpu = likely_gpu() if device == "auto" else device
    if gpu and gpu != "cpu":
        require_torch(f"Running on {gpu}")
        from napari_waveseg.models.child_runtime import ChildRuntime

        try:
            return ChildRuntime(model, gpu, threads)
        except ModelError:
            if device != "auto":
                raise
    from napari_waveseg.models.onnx_runtime import OnnxRuntime

    return OnnxRuntime(model, threads)
