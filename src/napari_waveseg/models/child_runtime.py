"""Running torch in a process of its own, because importing it beside a GL context can crash."""

import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from loky.backend import get_context

from napari_waveseg.arrays import Array
from napari_waveseg.errors import ModelError
from napari_waveseg.models.model import Model

_MOST_LANES = 4


def _serve(parent: Connection, device: str) -> None:
    """Takes a model and then bands, answering each. Ends with its pipe, so it cannot outlive the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl+C means
    with suppress(EOFError, OSError):
        try:
            model = parent.recv()
            from napari_waveseg.models.torch_runtime import TorchRuntime

            runtime = TorchRuntime(model, device)
            parent.send(None)
            while True:
                parent.send(runtime.predict(parent.recv()))
        except Exception as error:
            parent.send(error if isinstance(error, ModelError) else _failure(device, str(error)))


def _failure(device: str, cause: str) -> ModelError:
    first_line = cause.partition("\n")[0]
    return ModelError(f"The {device} device failed ({first_line}): the run can go on with the CPU.")


class ChildRuntime:
    """loky, unlike multiprocessing, does not run the caller's script again in the child.

    Its executor would not do: that replaces a worker whose memory grows, as torch's does.
    """

    batch = 4

    def __init__(self, model: Model, device: str, threads: int) -> None:
        self.lanes = min(max(threads, 2), _MOST_LANES)
        self._device, self._lock = device, threading.Lock()
        self._error: ModelError | None = None
        context = get_context("loky")
        self._pipe, far_end = context.Pipe()
        self._child = context.Process(target=_serve, args=(far_end, device), daemon=True)
        with far_end:
            self._child.start()
        try:
            self._ask(model)
        except BaseException:
            self.close()
            raise

    def predict(self, bands: Array) -> Array:
        return self._ask(bands if self._device == "cpu" else bands.astype(np.float16))

    def close(self) -> None:
        self._child.terminate()
        self._child.join()
        self._pipe.close()

    def _ask(self, question: object) -> Any:
        """The child ends at its first failure, which every lane is then told."""
        with self._lock:
            if self._error is None:
                try:
                    self._pipe.send(question)
                    answer = self._pipe.recv()
                except (EOFError, OSError):
                    answer = _failure(self._device, "its process ended")
                if not isinstance(answer, ModelError):
                    return answer
                self._error = answer
            raise self._error
