"""Running a model on the CPU, without torch."""

import numpy as np
import onnxruntime

from napari_waveseg.arrays import Array
from napari_waveseg.errors import ModelError
from napari_waveseg.models.model import Model

_MOST_LANES = 4  # each holds a window's activations

onnxruntime.disable_telemetry_events()


class OnnxRuntime:
    """Whole windows side by side use the cores better than one window spread over them."""

    batch = 1

    def __init__(self, model: Model, threads: int) -> None:
        self.lanes = min(threads, _MOST_LANES)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads - self.lanes + 1
        options.enable_mem_pattern = False  # it would keep a plan for every shape of window
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(model.graph, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise ModelError(f"The network of model {model.name} cannot be loaded: {error}") from error

    def predict(self, bands: Array) -> Array:
        (probabilities,) = self._session.run(None, {"bands": bands})
        return (probabilities.transpose(0, 2, 3, 1) * 255 + 0.5).astype(np.uint8, order="C")

    def close(self) -> None:
        del self._session
