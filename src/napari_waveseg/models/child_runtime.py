"""Running torch in a process of its own, because importing it beside a GL context can crash."""

from concurrent.futures import BrokenExecutor
from typing import Any

import numpy as np
from loky import ProcessPoolExecutor

from napari_waveseg.arrays import Array
from napari_waveseg.errors import ModelError
from napari_waveseg.models.model import Model

_MOST_LANES = 4
_in_child: dict[str, Any] = {}


def _load(model: Model, device: str) -> None:
    from napari_waveseg.models.torch_runtime import TorchRuntime

    _in_child["runtime"] = TorchRuntime(model, device)


def _predict(bands: Array) -> Array:
    return _in_child["runtime"].predict(bands)


class ChildRuntime:
    """loky, unlike multiprocessing, does not run the caller's script again in the child."""

    batch = 4

    def __init__(self, model: Model, device: str, threads: int) -> None:
        self.lanes = min(max(threads, 2), _MOST_LANES)
        self._device = device
        self._child = ProcessPoolExecutor(max_workers=1)
        try:
            self._call(_load, model, device)
        except ModelError:
            self.close()
            raise

    def predict(self, bands: Array) -> Array:
        return self._call(_predict, bands if self._device == "cpu" else bands.astype(np.float16))

    def close(self) -> None:
        self._child.shutdown(kill_workers=True)

    def _call(self, function: Any, *arguments: Any) -> Any:
        try:
            return self._child.submit(function, *arguments).result()
        except (RuntimeError, BrokenExecutor, ImportError) as error:
            reason = str(error).partition("\n")[0]
            raise ModelError(
                f"The {self._device} device failed ({reason}): the run can go on with the CPU."
            ) from error
