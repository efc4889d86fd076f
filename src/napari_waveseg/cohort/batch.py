"""Segmenting many slides into one folder of results."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari_waveseg.analysis.analysis import Analysis
from napari_waveseg.analysis.location import names_for
from napari_waveseg.analysis.segment import FusionOptions, segment
from napari_waveseg.cohort.manifest import Case, read_manifest
from napari_waveseg.errors import SlideError, explain
from napari_waveseg.exports.formats import export
from napari_waveseg.exports.guard import check_replaceable, output, written_for
from napari_waveseg.exports.spreadsheet import read_csv, write_csv
from napari_waveseg.exports.tables import summary_row
from napari_waveseg.inference.control import Control
from napari_waveseg.models.model import Model
from napari_waveseg.models.runtimes import Runtime, open_runtime
from napari_waveseg.slides.readers import is_slide, slides_in

DEFAULT_RESULTS = Path("waveseg-results")
_COLUMNS = (
    "slide",
    "status",
    "tissue_mm2",
    "tumour_mm2",
    "tumour_share",
    "regions",
    "pending_mm2",
    "unreadable_mm2",
    "artefact_mm2",
)


def cases_in(sources: Iterable[Path]) -> list[Case]:
    """Slides, folders of slides and manifests, as one list."""
    cases = []
    for source in sources:
        if source.is_dir() and not is_slide(source) and source.suffix != ".waveseg":
            if not (slides := slides_in(source)):
                raise SlideError(f"{source} holds no slides.")
            cases += [Case(slide, None) for slide in slides]
        elif source.suffix.lower() in (".csv", ".tsv", ".txt"):
            cases += read_manifest(source, labelled=False)
        else:
            cases.append(Case(source, None))
    return cases


@dataclass(frozen=True)
class Outcome:
    row: dict[str, Any]
    message: str
    ok: bool
    """False for a slide that failed, or whose file is damaged in the tissue. Artefacts are everyday."""
    analysis: Path | None = None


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

    @property
    def results(self) -> Path:
        return self.out or DEFAULT_RESULTS

    @property
    def _index(self) -> Path:
        return self.results / "index.html"

    def run(self, cases: Sequence[Case], control: Control | None = None) -> Iterator[Outcome]:
        """Yields as each slide ends; a bad slide costs no other. summary.csv keeps other slides' rows."""
        self.options.over(self.model.info)
        summary = self.results / "summary.csv"
        check_replaceable(summary, overwrite=self.overwrite)
        if self.report:
            check_replaceable(self._index, overwrite=self.overwrite)
        earlier = read_csv(summary) if summary.exists() and written_for(summary) is not None else []
        rows: list[dict[str, Any]] = []
        try:
            with closing(open_runtime(self.model, self.device)) as runtime:
                for case in cases:
                    outcome = self.process(case, runtime, control)
                    rows.append(outcome.row)
                    yield outcome
        finally:
            if rows:
                self._write_summary(summary, _not_redone(earlier, rows) + rows)

    def process(self, case: Case, runtime: Runtime, control: Control | None = None) -> Outcome:
        options, mpp = self.options, case.mpp or self.mpp
        try:
            with segment(
                case.slide,
                self.model,
                out=self.out,
                mpp=mpp,
                fusion=options.fusion,
                weights=options.weights,
                threshold=options.threshold,
                device=runtime,
                control=control,
            ) as analysis:
                row = summary_row(analysis) | self._export(analysis)
                damaged = analysis.maps is not None and analysis.maps.damaged
                return Outcome(row, f"{analysis.name}: {analysis.summary()}", not damaged, analysis.folder)
        except Exception as error:
            message = explain(error)
            message = message if case.slide.name in message else f"{case.slide.name}: {message}"
            remark = _without_folders(message, case.slide, self.results)
            return Outcome({"slide": case.slide.name, "status": "failed", "remark": remark}, message, False)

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

        if path.name.lower() == self._index.name:
            path = path.with_suffix(".report.html")
        write_thumbnail(analysis, path, self.overwrite)
        return export(analysis, path, overwrite=self.overwrite)

    def _write_summary(self, path: Path, rows: list[dict[str, Any]]) -> None:
        with output(path, overwrite=self.overwrite) as scratch:
            write_csv(scratch, rows, _COLUMNS)
        # An earlier index of ours is kept in step, or it would contradict the summary.
        if self.report or (self._index.exists() and written_for(self._index) == ""):
            from napari_waveseg.exports.index import write_index  # slow to import

            write_index(self._index, rows, self.overwrite)


def _without_folders(message: str, *paths: Path) -> str:
    """Folder names can name a patient, and the summary is passed around."""
    for folder in sorted(
        {str(form.parent) for path in paths for form in (path, path.resolve())}, key=len, reverse=True
    ):
        if Path(folder).name:
            message = message.replace(folder + os.sep, "")
    return message


def _not_redone(earlier: list[dict[str, str]], rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    files, names = {row.get("outlines") for row in rows}, {row["slide"] for row in rows}
    return [
        row
        for row in earlier
        if (row["outlines"] not in files if row.get("outlines") else row["slide"] not in names)
    ]
