"""An 8-bit graph for the CPU, which is over twice as fast."""

import logging
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from napari_waveseg.arrays import Array
from napari_waveseg.models.model import Model
from napari_waveseg.models.onnx_runtime import OnnxRuntime
from napari_waveseg.training.fast_layers import with_fast_layers

LEAST_AGREEMENT = 0.985
_KEPT_IN_FLOAT = ("Slice", "Sigmoid")


class _Calibration(CalibrationDataReader):
    def __init__(self, inputs: Sequence[Array]) -> None:
        self._feeds = ({"bands": one[None]} for batch in inputs for one in batch)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def quantised(model: Model, calibration: Sequence[Array], check: Sequence[Array]) -> Model:
    """The model with an 8-bit graph if that calls nearly the same cells in `check`; otherwise unchanged."""
    if any(member.network != "compact-unet++" for member in model.info.recipe.networks):
        return model
    graph = onnx.load_from_string(model.graph)
    last = [node.name for node in graph.graph.node if node.op_type in _KEPT_IN_FLOAT or "/head/" in node.name]
    logging.disable(logging.WARNING)  # it advises a preprocessing step that this graph does not need
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "quantised.onnx")
            quantize_static(
                graph,
                path,
                _Calibration(calibration),
                quant_format=QuantFormat.QOperator,  # it loads in half the time
                per_channel=True,
                reduce_range=True,  # full 8-bit weights overflow on processors without VNNI
                activation_type=QuantType.QUInt8,
                nodes_to_exclude=[*last, graph.graph.node[-1].name],
            )
            fast = with_fast_layers(onnx.load(path)).SerializeToString()
    finally:
        logging.disable(logging.NOTSET)
    small = Model.build(model.info.card, model.info.recipe, fast, model.weights)
    exact, rough = _calls(model, check), _calls(small, check)
    overlap = sum((one & other).sum() for one, other in zip(exact, rough, strict=True))
    total = sum(called.sum() for called in (*exact, *rough))
    return small if total and 2 * overlap / total >= LEAST_AGREEMENT else model


def _calls(model: Model, inputs: Sequence[Array]) -> list[Array]:
    with closing(OnnxRuntime(model, threads=1)) as runtime:
        return [runtime.run(batch).mean(axis=3) > 127 for batch in inputs]
