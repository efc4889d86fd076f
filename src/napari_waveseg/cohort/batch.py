"""Segmenting many slides into one folder of results."""

import os
import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from napari_waveseg.analysis.analysis import Analysis
from napari_waveseg.analysis.location import SUFFIX, is_analysis, names_for
from napari_waveseg.analysis.segment import FusionOptions, segment
from napari_waveseg.cohort.claims import BatchClaims
from napari_waveseg.cohort.jobs import Job, Show, Station
from napari_waveseg.cohort.manifest import MANIFEST_SUFFIXES, Case, read_manifest
from napari_waveseg.cohort.summary import INDEX, Row, SummaryFile
from napari_waveseg.errors import SlideError
from napari_waveseg.exports.formats import export
from napari_waveseg.exports.guard import written_for
from napari_waveseg.exports.tables import summary_row
from napari_waveseg.files import StrPath
from napari_waveseg.home import home
from napari_waveseg.models.model import DEFAULT_MODEL, Model, load_model
from napari_waveseg.slides.readers import is_slide, slides_in
from napari_waveseg.wavelet.fusion import Fusion

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_RESULTS = Path("waveseg-results")
# From a root to the last separator before the next root, since a folder's name may hold spaces.
_ROOT = r"(?:/|\\|[A-Za-z]:[/\\])"
_FOLDERS = re.compile(rf"(?<![^\s'\"(]){_ROOT}(?:(?![\s'\"(]{_ROOT}).)*[/\\]")


@dataclass(frozen=True)
class Outcome:
    slide: Path
    row: Row
    """Its row of summary.csv."""
    message: str
    ok: bool
    """False for a slide that failed, or whose file is damaged in the tissue. Artefacts are everyday."""
    analysis: Path | None = None
    place: int = 0
    """In the list of slides."""


def segment_many(
    slides: StrPath | Iterable[StrPath],
    model: StrPath | Model = DEFAULT_MODEL,
    *,
    out: StrPath | None = None,
    mpp: float | None = None,
    fusion: Fusion | str | None = None,
    weights: Sequence[float] | None = None,
    threshold: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
    report: bool = False,
    client: "Client | None" = None,
) -> list[Outcome]:
    """Does what `waveseg segment` does with slides, folders and manifests, on `client`'s workers if given.

    Returns an outcome for each slide, in order. A bad slide raises nothing: its outcome is not `ok`.
    """
    options, folder = FusionOptions(fusion, weights, threshold), None if out is None else Path(out)
    batch = Batch(load_model(model), folder, mpp, options, device, overwrite, report)
    cases = cases_in([slides] if isinstance(slides, str | os.PathLike) else slides)
    return sorted(batch.run(cases, client), key=lambda outcome: outcome.place)


def cases_in(sources: Iterable[StrPath]) -> list[Case]:
    """Slides, folders of slides and manifests, as one list."""
    cases = []
    for source in map(Path, sources):
        if source.is_dir() and not is_slide(source) and source.suffix != ".waveseg":
            if not (slides := slides_in(source)):
                raise SlideError(f"{source} holds no slides.")
            cases += [Case(slide, None) for slide in slides]
        elif source.suffix.lower() in MANIFEST_SUFFIXES:
            cases += read_manifest(source, labelled=False)
        else:
            cases.append(Case(source, None))
    return cases


@dataclass(frozen=True)
class Batch:
    """With `out`, analyses and results lie there; without, analyses lie beside their slides."""

    model: Model
    out: Path | None = None
    mpp: float | None = None
    options: FusionOptions = field(default_factory=FusionOptions)
    device: str = "auto"
    overwrite: bool = False
    report: bool = False
    default_results: Path = DEFAULT_RESULTS

    @property
    def results(self) -> Path:
        return self.out or self.default_results

    def run(
        self, cases: Sequence[Case], client: "Client | None" = None, show: Show = lambda text, share: None
    ) -> Generator[Outcome, None, None]:
        """Yields as each slide ends; a bad slide costs no other. summary.csv keeps other slides' rows."""
        self.options.over(self.model.info)
        # A worker has a working folder of its own.
        placed = replace(self, out=self.out and self.out.resolve(), default_results=self.results.resolve())
        job = Job(self.model, self.device, placed._process, (placed.results, home().absolute()))
        with (
            closing(SummaryFile(self.results, self.overwrite, self.report)) as summary,
            closing(job.each(cases, client, show, BatchClaims(cases, self._is_taken))) as ended,
        ):
            for place, result in ended:
                slide = cases[place].slide
                outcome = _failure(slide, result) if isinstance(result, SlideError) else result
                yield replace(outcome, slide=slide, place=place, row=summary.add(place, outcome.row))

    def _process(self, case: Case, station: Station) -> Outcome:
        with segment(
            case.slide,
            self.model,
            out=self.out,
            mpp=case.mpp or self.mpp,
            fusion=self.options.fusion,
            weights=self.options.weights,
            threshold=self.options.threshold,
            device=station.runtime,
            control=station.control,
        ) as analysis:
            maps = analysis.begin(self.model)
            station.finish(analysis.slide, maps)
            row = summary_row(analysis) | self._export(analysis)
            message = f"{analysis.name}: {analysis.summary()}"
            return Outcome(case.slide, row, message, not maps.damaged, analysis.folder)

    def _is_taken(self, stem: str) -> bool:
        """Whether some slide has the plain name for its files."""
        outlines = self.results / f"{stem}.geojson"
        has_folder = self.out is None or is_analysis(self.out / f"{stem}{SUFFIX}")
        return has_folder and outlines.exists() and bool(written_for(outlines))

    def _export(self, analysis: Analysis) -> dict[str, str]:
        plain, distinct = (self.results / f"{name}.geojson" for name in names_for(analysis.slide))
        if self.out:
            path = self.out / f"{analysis.folder.stem}.geojson"
        else:
            taken = plain.exists() and written_for(plain) not in (None, analysis.record.slide.fingerprint)
            path = distinct if taken or distinct.exists() else plain
        files = {"outlines": export(analysis, path, overwrite=self.overwrite).name}
        if self.report:
            files["report"] = self._write_report(analysis, path.with_suffix(".html")).name
        return files

    def _write_report(self, analysis: Analysis, path: Path) -> Path:
        from napari_waveseg.exports.index import write_thumbnail  # slow to import

        if path.name.lower() == INDEX:
            path = path.with_suffix(".report.html")
        write_thumbnail(analysis, path, self.overwrite)
        return export(analysis, path, overwrite=self.overwrite)


def _failure(slide: Path, error: SlideError) -> Outcome:
    message = str(error) if slide.name in str(error) else f"{slide.name}: {error}"
    # Folder names can name a patient, and the summary is passed around.
    remark = _FOLDERS.sub("", message).replace(f"{slide.parent}{os.sep}", "")
    return Outcome(slide, {"slide": slide.name, "status": "failed", "remark": remark}, message, False)
