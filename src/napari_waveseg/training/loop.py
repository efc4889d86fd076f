"""The optimisation loop, with checkpoints."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.optim.swa_utils import update_bn

from napari_waveseg.arrays import Array
from napari_waveseg.errors import SettingsError
from napari_waveseg.files import replacing
from napari_waveseg.models.networks import Ensemble
from napari_waveseg.models.recipe import Recipe
from napari_waveseg.training.losses import dice_and_cross_entropy
from napari_waveseg.training.precision import has_bfloat16, keep_depthwise_in_float32

_CHECKPOINT_SECONDS = 60
_SETTLING_BATCHES = 60


class Trainer:
    """`job` identifies the data and settings, so that a checkpoint resumes only the run that wrote it."""

    def __init__(self, network: Ensemble, recipe: Recipe, device: str, checkpoint: Path, job: str) -> None:
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.step = 0
        self._recipe, self._device, self._checkpoint, self._job = recipe, device, checkpoint, job
        self._optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
        if device == "cpu":
            keep_depthwise_in_float32(network)
        if checkpoint.exists():
            self._resume()

    def run(self, batch: Callable[[int], tuple[Array, Array]], report: Callable[[int, float], None]) -> None:
        self.network.train()
        saved = time.monotonic()
        while self.step < self._recipe.steps:
            loss = self._learn(*map(self._on_device, batch(self.step)))
            self.step += 1
            if time.monotonic() - saved > _CHECKPOINT_SECONDS or self.step == self._recipe.steps:
                self._save()
                saved = time.monotonic()
            report(self.step, loss)
        # Running statistics follow the last few small batches; an even average over many is steadier.
        settling = range(self.step, self.step + min(_SETTLING_BATCHES, self.step))
        update_bn((self._on_device(batch(step)[0]) for step in settling), self.network)
        self.network.eval()

    def _learn(self, bands: Tensor, target: Tensor) -> float:
        """Updates the members whose turn it is, and returns their mean loss."""
        progress = (self.step + 0.5) / self._recipe.steps
        warm_up = min(1.0, progress / 0.03)
        self._optimiser.param_groups[0]["lr"] = (
            self._recipe.learning_rate * warm_up * math.cos(progress * math.pi / 2) ** 2
        )
        losses = []
        for index in self._recipe.turns[self.step % len(self._recipe.turns)]:
            member = self.network.members[index]
            with torch.autocast(self._device, torch.bfloat16, enabled=has_bfloat16(self._device)):
                logits = member(bands[:, index : index + 1].contiguous(memory_format=torch.channels_last))
            loss = dice_and_cross_entropy(logits.float(), target)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(member.parameters(), 2.0)
            losses.append(loss.item())
        self._optimiser.step()
        self._optimiser.zero_grad()
        return sum(losses) / len(losses)

    def _on_device(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _save(self) -> None:
        state = {"network": self.network.state_dict(), "optimiser": self._optimiser.state_dict()}
        with replacing(self._checkpoint) as scratch:
            torch.save({**state, "step": self.step, "job": self._job}, scratch)

    def _resume(self) -> None:
        state = torch.load(self._checkpoint, map_location=self._device, weights_only=True)
        if state["job"] != self._job:
            raise SettingsError(
                f"{self._checkpoint} is from a run with other data or settings: delete it or choose another output."
            )
        self.network.load_state_dict(state["network"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.step = state["step"]
