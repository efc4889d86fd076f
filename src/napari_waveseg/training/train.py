"""Training a model from manifests, start to finish."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch

from napari_waveseg.cohort.evaluate import evaluate
from napari_waveseg.cohort.manifest import Case, read_manifest
from napari_waveseg.cohort.tune import sample_patients
from napari_waveseg.errors import ModelError, SettingsError
from napari_waveseg.exports.guard import check_replaceable, output
from napari_waveseg.measure.samples import pooled
from napari_waveseg.measure.search import fit_fusion
from napari_waveseg.models.card import Card
from napari_waveseg.models.model import Model
from napari_waveseg.models.networks import Ensemble, best_device
from napari_waveseg.models.recipe import RECIPES, Recipe
from napari_waveseg.models.runtimes import check_device
from napari_waveseg.training.batches import make_batch
from napari_waveseg.training.loop import Trainer
from napari_waveseg.training.package import package
from napari_waveseg.training.sampling import LabelledSlide, Sampler
from napari_waveseg.training.split import validation_patients
from napari_waveseg.wavelet.fusion import Fusion
from napari_waveseg.wavelet.rules import RULES


@dataclass(frozen=True)
class Training:
    manifests: Sequence[Path]
    out: Path
    card: Card
    recipe: Recipe = RECIPES["wavelet"]
    shares: Sequence[float] | None = None
    """How often each manifest is drawn from; equally by default."""
    mpp: float | None = None
    """For rows that give no pixel size."""
    seed: int = 0
    pretrained: bool = True
    device: str = "auto"
    overwrite: bool = False
    say: Callable[[str], None] = field(default=print, repr=False)
    on_step: Callable[[int, float], None] = field(default=lambda step, loss: None, repr=False)

    @property
    def checkpoint(self) -> Path:
        return self.out.with_name(f"{self.out.name}.checkpoint")

    def run(self) -> Model:
        """Trains, or goes on from the checkpoint; fits the fusions on the validation patients; saves the model."""
        check_device(self.device)
        check_replaceable(self.out, overwrite=self.overwrite, inputs=self.manifests)
        shares = self.shares or [1.0] * len(self.manifests)
        if len(shares) != len(self.manifests) or min(shares) <= 0:
            raise SettingsError(f"{len(self.manifests)} manifests need as many shares, each above 0.")
        manifests = [read_manifest(path, mpp=self.mpp) for path in self.manifests]
        slides = [[LabelledSlide(case) for case in cases] for cases in manifests]
        held = self._hold_out(manifests, slides)
        groups = [[slide for slide in group if slide.case.patient_key not in held] for group in slides]
        self.out.parent.mkdir(parents=True, exist_ok=True)
        network = self._learn(groups, shares)
        validation = [[case for case in cases if case.patient_key in held] for cases in manifests]
        model = self._fitted(package(network, self.recipe, self.card), validation)
        with output(self.out, overwrite=self.overwrite, inputs=self.manifests) as scratch:
            model.save(scratch)
        self.checkpoint.unlink()
        return model

    def _hold_out(self, manifests: list[list[Case]], slides: list[list[LabelledSlide]]) -> set[str]:
        has_tumour = {slide.case.patient_key for group in slides for slide in group if slide.areas[1]}
        held = validation_patients(manifests, has_tumour, self.seed)
        for path, cases in zip(self.manifests, manifests, strict=True):
            count = sum(case.patient_key in held for case in cases)
            self.say(f"{path}: {len(cases) - count} images to learn from, {count} to validate.")
            if unnamed := sum(not case.patient and not case.split for case in cases):
                self.say(
                    f"{unnamed} rows name no patient, so they are split by image: validation may flatter."
                )
        return held

    def _learn(self, groups: list[list[LabelledSlide]], shares: Sequence[float]) -> Ensemble:
        torch.manual_seed(self.seed)
        trainer = Trainer(
            self._network(), self.recipe, self._device(), self.checkpoint, self._job(groups, shares)
        )
        if trainer.step:
            self.say(f"Going on from step {trainer.step} of {self.recipe.steps}.")
        with closing(Sampler(groups, shares, self.recipe.mpp)) as sampler:
            trainer.run(partial(make_batch, sampler, self.recipe, self.seed), self.on_step)
        return trainer.network

    def _device(self) -> str:
        if self.device not in ("auto", "cpu", best_device()):
            raise ModelError(f"torch finds no {self.device} device on this computer.")
        return best_device() if self.device == "auto" else self.device

    def _network(self) -> Ensemble:
        if not self.pretrained or self.checkpoint.exists():
            return Ensemble(self.recipe)
        self.say(
            f"Fetching ImageNet weights for {self.recipe.encoder} from Hugging Face, unless cached; no slide data is sent."
        )
        try:
            return Ensemble(self.recipe, pretrained=True)
        except OSError as error:
            raise ModelError(
                "The encoder's ImageNet weights cannot be fetched: train with --no-pretrained."
            ) from error

    def _job(self, groups: list[list[LabelledSlide]], shares: Sequence[float]) -> str:
        data = [[(slide.case.slide.name, slide.areas) for slide in group] for group in groups]
        return hashlib.sha256(
            repr((self.recipe, list(shares), self.seed, self.pretrained, data)).encode()
        ).hexdigest()

    def _fitted(self, model: Model, validation: list[list[Case]]) -> Model:
        self.say("Fitting the weights and thresholds on the validation patients.")
        samples = pooled(sample_patients([case for cases in validation for case in cases], model, "cpu"))
        model = model.updated(fusions=tuple(fit_fusion(samples, Fusion.starting(rule)) for rule in RULES))
        scores = {
            f"Pooled Dice, validation patients of {path.resolve().parent.name}/{path.name} (fusion fitted to them)": round(
                evaluate(cases, model, device="cpu").pooled.dice, 3
            )
            for path, cases in zip(self.manifests, validation, strict=True)
            if cases
        }
        return model.updated(card=self.card.model_copy(update={"scores": scores}))
