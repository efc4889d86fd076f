"""waveseg segment"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from napari_waveseg.cli import options
from napari_waveseg.cli.console import fail, progress_bar, say

if TYPE_CHECKING:
    from napari_waveseg.cohort.batch import Batch


def segment(
    slides: Annotated[list[Path], Argument(help="Slides, folders of slides, or manifests.")],
    out: Annotated[
        Path | None,
        Option(
            "--out",
            "-o",
            file_okay=False,
            help="Folder for everything. Default: analyses beside the slides, results in ./waveseg-results.",
        ),
    ] = None,
    model: options.ModelName = "colon",
    mpp: options.Mpp = None,
    fusion: options.Rule = None,
    weights: options.Weights = None,
    threshold: options.Threshold = None,
    preset: options.Preset = None,
    device: options.Device = "auto",
    report: Annotated[
        bool, Option("--report", help="Also write an HTML report for each slide, and index.html.")
    ] = False,
    overwrite: options.Overwrite = False,
) -> int:
    """Outline the tumour on slides.

    Writes an analysis and a GeoJSON for each slide, and summary.csv.
    """
    from napari_waveseg.cohort.batch import Batch
    from napari_waveseg.models.model import load_model

    settings = options.fusion_options(fusion, weights, threshold, preset)
    return run_batch(Batch(load_model(model), out, mpp, settings, device, overwrite, report), slides)


def run_batch(batch: "Batch", sources: list[Path]) -> int:
    from napari_waveseg.cohort.batch import cases_in
    from napari_waveseg.inference.control import Control

    cases = cases_in(sources)
    outcomes: list[bool] = []
    with progress_bar() as show:
        control = Control(
            lambda at: show(cases[len(outcomes)].slide.name, (len(outcomes) + at.share) / len(cases))
        )
        for outcome in batch.run(cases, control):
            (say if outcome.ok else fail)(outcome.message)
            outcomes.append(outcome.ok)
    if any(outcomes):
        print(f"Results of model {batch.model.name} ({batch.model.info.card.scope}) are in {batch.results}")
    return 0 if all(outcomes) else 1
