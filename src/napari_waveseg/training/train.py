"""Training a model from manifests, start to finish."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_waveseg.cohort.manifest import read_manifest
from napari_waveseg.errors import SettingsError
from napari_waveseg.exports.guard import check_replaceable, output
from napari_waveseg.measure.samples import pooled
from napari_waveseg.models.model import Model
from napari_waveseg.training.curves import write_curves
from napari_waveseg.training.lesson import Groups, Lesson, sample_slides, with_fitted_fusions
from napari_waveseg.training.sampling import LabelledSlide
from napari_waveseg.training.split import validation_patients


@dataclass(frozen=True)
class Cohort:
    """Labelled slides by manifest, with how often each manifest is drawn from."""

    names: Sequence[str]
    groups: Groups
    shares: Sequence[float]

    @classmethod
    def read(
        cls, manifests: Sequence[Path], shares: Sequence[float] | None = None, mpp: float | None = None
    ) -> "Cohort":
        shares = shares or [1.0] * len(manifests)
        if len(shares) != len(manifests) or min(shares) <= 0:
            raise SettingsError(f"{len(manifests)} manifests need as many shares, each above 0.")
        cases = [read_manifest(path, mpp=mpp) for path in manifests]
        names = [f"{path.resolve().parent.name}/{path.name}" for path in manifests]
        return cls(names, [[LabelledSlide(case) for case in group] for group in cases], shares)

    def split(self, held: set[str]) -> tuple[Groups, Groups]:
        """The slides to learn from, and those of the held-out patients."""
        kept, out = (
            [[s for s in group if (s.case.patient_key in held) == side] for group in self.groups]
            for side in (False, True)
        )
        return kept, out


def train(lesson: Lesson, cohort: Cohort, out: Path, overwrite: bool = False) -> Model:
    """Trains, or goes on from the checkpoint; fits the fusions on the validation patients; saves the model."""
    check_replaceable(out, overwrite=overwrite)
    learning, validation = cohort.split(validation_patients(cohort.groups, lesson.seed))
    _say_split(lesson, cohort, validation)
    out.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    model, checks = lesson.teach(learning, cohort.shares, validation, checkpoint)
    lesson.watcher.say("Fitting the weights and thresholds on the validation patients.")
    model = fitted_and_scored(model, cohort.names, validation, lesson.device)
    with output(out, overwrite=overwrite) as scratch:
        model.save(scratch)
    checkpoint.unlink()
    write_curves(checks, out, overwrite)
    return model


def fitted_and_scored(model: Model, names: Sequence[str], validation: Groups, device: str) -> Model:
    samples = {
        name: sample_slides(slides, model, device)
        for name, slides in zip(names, validation, strict=True)
        if slides
    }
    model = with_fitted_fusions(model, pooled(list(samples.values())))
    scores = {
        f"Pooled Dice on the validation patients of {name}, to which the fusion was fitted": round(
            found.score(model.info.fusion()).dice, 3
        )
        for name, found in samples.items()
    }
    return model.updated(card=model.info.card.model_copy(update={"scores": scores}))


def _say_split(lesson: Lesson, cohort: Cohort, validation: Groups) -> None:
    for name, slides, held in zip(cohort.names, cohort.groups, validation, strict=True):
        lesson.watcher.say(
            f"{name}: {len(slides) - len(held)} images to learn from, {len(held)} to validate."
        )
        if unnamed := sum(not slide.case.patient and not slide.case.split for slide in slides):
            lesson.watcher.say(
                f"{unnamed} rows name no patient, so they are split by image, which may flatter."
            )
