"""Scoring a model's outlines against a manifest's labels."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from napari_waveseg.cohort.jobs import Job, Station
from napari_waveseg.cohort.manifest import Case
from napari_waveseg.errors import NoTissueError, SlideError
from napari_waveseg.inference.control import Control
from napari_waveseg.inference.runner import fill_maps
from napari_waveseg.inference.survey import survey
from napari_waveseg.maps.outlines import trace_maps, unreadable_areas
from napari_waveseg.maps.store import Maps
from napari_waveseg.measure.literal import literal_scores
from napari_waveseg.measure.reference import Reference
from napari_waveseg.measure.scores import METRICS, Score, score_outlines
from napari_waveseg.models.model import Model
from napari_waveseg.models.runtimes import open_runtime
from napari_waveseg.wavelet.fusion import Fusion

if TYPE_CHECKING:
    from distributed import Client

_RESAMPLES = 2000


@dataclass(frozen=True)
class Segmented:
    case: Case
    maps: Maps | None
    """None for an image without tissue."""
    reference: Reference
    pixel_mm2: float

    def score(self, fusion: Fusion) -> Score:
        maps, reference = self.maps, self.reference
        outlines, unreadable = (trace_maps(maps, fusion), unreadable_areas(maps)) if maps else ([], [])
        return score_outlines(outlines, reference.tumour, reference.extent, unreadable).times(self.pixel_mm2)

    @property
    def unreadable_mm2(self) -> float:
        return self.maps.artefact_area * self.pixel_mm2 if self.maps else 0.0

    def literal_scores(self, weights: tuple[float, ...], thresholds: Sequence[float]) -> list[Score]:
        """Of the paper's WWE to the letter, at each of the rising thresholds."""
        if self.maps is None:
            return [self.score(Fusion())] * len(thresholds)
        with self.case.open() as slide:
            found = literal_scores(slide, self.maps, self.reference, weights, thresholds)
        return [score.times(self.pixel_mm2) for score in found]


@contextmanager
def segmented(case: Case, model: Model, station: Station) -> Iterator[Segmented]:
    """In scratch maps: nothing is written beside the inputs."""
    with case.open() as slide:
        reference = Reference(slide.name, case.tumour(slide), shapely.box(0, 0, slide.width, slide.height))
        pixel = slide.require_pixel_size().mm2
        try:
            maps = Maps.create(None, *survey(slide, model.info.recipe))
        except NoTissueError:
            yield Segmented(case, None, reference, pixel)
            return
        with closing(maps):
            fill_maps(slide, maps, model.info.recipe, station.runtime, station.control)
            station.finish(slide, maps)
            if maps.damaged:
                raise SlideError(f"{slide.name} has tissue that cannot be read, so it cannot be scored.")
            yield Segmented(case, maps, reference, pixel)


def segment_cases(
    cases: Sequence[Case], model: Model, device: str = "auto", done: Callable[[], None] = lambda: None
) -> Iterator[Segmented]:
    """One at a time; each one's maps last until the next."""
    with closing(open_runtime(model, device)) as runtime:
        for case in cases:
            with segmented(case, model, Station(runtime, Control())) as found:
                yield found
            done()


@dataclass(frozen=True)
class Evaluation:
    scores: list[tuple[Case, Score]]
    unreadable_mm2: Mapping[Case, float] = field(default_factory=dict)

    @property
    def pooled(self) -> Score:
        return sum((score for _, score in self.scores), Score())

    def by(self, key: Callable[[Case], str]) -> dict[str, "Evaluation"]:
        groups = defaultdict(list)
        for case, score in self.scores:
            groups[key(case)].append((case, score))
        return {name: Evaluation(groups[name]) for name in sorted(groups)}

    def dice_interval(self) -> tuple[float, float]:
        """The 95% interval of pooled Dice, by resampling patients."""
        patients = [group.pooled for group in self.by(lambda case: case.patient_key).values()]
        areas = np.array([(score.hit, score.overcalled, score.missed) for score in patients])
        draws = np.random.default_rng(0).multinomial(
            len(areas), np.full(len(areas), 1 / len(areas)), _RESAMPLES
        )
        low, high = np.quantile([Score(*total).dice for total in draws @ areas], (0.025, 0.975))
        return float(low), float(high)

    def overview(self) -> dict[str, Any]:
        values = {name: [getattr(score, name) for _, score in self.scores] for name in METRICS}
        return {
            "count": len(self.scores),
            "pooled": self.pooled.metrics(),
            "mean": {name: statistics.fmean(found) for name, found in values.items()},
            "sd": {
                name: statistics.stdev(found) if len(found) > 1 else None for name, found in values.items()
            },
        }

    def as_dict(self) -> dict[str, Any]:
        benign = sum((score for _, score in self.scores if not score.hit + score.missed), Score())
        return self.overview() | {
            "pooled_dice_95_interval": self.dice_interval(),
            "share_marked_without_tumour": 1 - benign.accuracy if benign.clear + benign.overcalled else None,
            "unreadable_mm2": sum(self.unreadable_mm2.values()),
            "diagnoses": {
                name: group.overview() for name, group in self.by(lambda case: case.diagnosis).items() if name
            },
            "slides": [
                {
                    "slide": case.slide.name,
                    "patient": case.patient,
                    "diagnosis": case.diagnosis,
                    **score.metrics(),
                    "unreadable_mm2": self.unreadable_mm2.get(case, 0.0),
                }
                for case, score in self.scores
            ],
        }


def is_literal(model: Model, fusion: Fusion) -> bool:
    return model.info.recipe.literal and fusion.rule == "wwe"


def evaluate(
    cases: Sequence[Case],
    model: Model,
    fusion: Fusion | None = None,
    device: str = "auto",
    done: Callable[[], None] = lambda: None,
    client: "Client | None" = None,
) -> Evaluation:
    """Scores the outlines that `segment` would export, or single pixels where the recipe is literal."""
    job = Job(model, device, partial(_score, model, fusion or model.info.fusion()))
    results = list(zip(cases, job.all(cases, client, done), strict=True))
    return Evaluation(
        [(case, score) for case, (score, _) in results], {case: area for case, (_, area) in results}
    )


def _score(model: Model, fusion: Fusion, case: Case, station: Station) -> tuple[Score, float]:
    with segmented(case, model, station) as found:
        if is_literal(model, fusion):
            return found.literal_scores(fusion.weights, [fusion.threshold])[0], found.unreadable_mm2
        return found.score(fusion), found.unreadable_mm2
