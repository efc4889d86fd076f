"""Running a model in torch: in half precision on a GPU, and by the same code on the CPU."""

import torch

from napari_waveseg.arrays import Array
from napari_waveseg.errors import ModelError
from napari_waveseg.models.model import Model
from napari_waveseg.models.networks import Ensemble, require_device
from napari_waveseg.models.recipe import Recipe


def load_network(model: Model, recipe: Recipe | None = None) -> Ensemble:
    """`recipe` may differ from the model's own in anything but the networks."""
    network = Ensemble(recipe or model.info.recipe)
    network.load_state_dict({name: torch.tensor(values) for name, values in model.weights.items()})
    return network.eval()


class TorchRuntime:
    batch, lanes = 4, 1

    def __init__(self, model: Model, device: str) -> None:
        self._device = require_device(device)
        self._precision = torch.float32 if device == "cpu" else torch.float16
        self._network = load_network(model).to(device, self._precision, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def predict(self, bands: Array) -> Array:
        try:
            probabilities = self._network(torch.from_numpy(bands).to(self._device, self._precision))
        except torch.OutOfMemoryError:
            if len(bands) == 1:
                raise
            halves = bands[: len(bands) // 2], bands[len(bands) // 2 :]
            return torch.cat([torch.from_numpy(self.predict(half)) for half in halves]).numpy()
        if not probabilities.isfinite().all():
            raise ModelError(f"The network overflowed in half precision on {self._device}: use the CPU.")
        return (probabilities.permute(0, 2, 3, 1) * 255).round().to(torch.uint8).contiguous().cpu().numpy()

    def close(self) -> None:
        del self._network
