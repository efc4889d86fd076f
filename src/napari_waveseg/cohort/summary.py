"""A batch's summary.csv, and its index page."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from napari_waveseg.errors import ExportError
from napari_waveseg.exports.guard import check_replaceable, output, written_for
from napari_waveseg.exports.spreadsheet import read_csv, write_csv
from napari_waveseg.files import locked

Row = dict[str, Any]
INDEX = "index.html"

_COLUMNS = (
    *("slide", "status", "tissue_mm2", "tumour_mm2", "tumour_share", "regions"),
    *("pending_mm2", "unreadable_mm2", "artefact_mm2"),
)
_SHORTEST_PAUSE_S = 2
_PAUSE_PER_SECOND_WRITING = 50


class SummaryFile:
    """This run's rows in the order given, after those of other runs' slides.

    It is saved as the run goes, so a killed run leaves it, but so seldom that any size costs 2% of the time.
    """

    def __init__(self, folder: Path, overwrite: bool, with_index: bool) -> None:
        self._path, self._index = folder / "summary.csv", folder / INDEX
        self._overwrite, self._with_index = overwrite, with_index
        for path in (self._path, self._index) if with_index else (self._path,):
            check_replaceable(path, overwrite=overwrite)
        self._rows: dict[int, Row] = {}
        self._due = time.monotonic()

    def add(self, place: int, row: Row) -> Row:
        """Returns the row as it is kept, which takes less memory."""
        self._rows[place] = _compact(row)
        if (start := time.monotonic()) >= self._due:
            with suppress(ExportError, OSError):  # it may be open in a spreadsheet; `close` tries again
                self._save()
            end = time.monotonic()
            self._due = end + max(_SHORTEST_PAUSE_S, (end - start) * _PAUSE_PER_SECOND_WRITING)
        return self._rows[place]

    def close(self) -> None:
        if not self._rows:
            return
        rows = self._save()
        # An earlier index of ours is kept in step, or it would contradict the summary.
        if self._with_index or (self._index.exists() and written_for(self._index) == ""):
            from napari_waveseg.exports.index import write_index  # slow to import

            write_index(self._index, rows, self._overwrite)

    def _save(self) -> list[Row]:
        """Reads the file anew, since other runs may share the folder."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with locked(self._path.parent), output(self._path, overwrite=self._overwrite) as scratch:
            ours = self._path.exists() and written_for(self._path) is not None
            rows = self._after(read_csv(self._path) if ours else [])
            write_csv(scratch, rows, _COLUMNS)
        return rows

    def _after(self, earlier: list[Row]) -> list[Row]:
        """One row for each file of outlines, so that a slide listed twice does not count twice."""
        rows = {row.get("outlines", place): row for place, row in sorted(self._rows.items())}
        names = {row["slide"] for row in rows.values()}
        kept = (
            row
            for row in earlier
            if (row["outlines"] not in rows if row.get("outlines") else row["slide"] not in names)
        )
        return [*kept, *rows.values()]


def _compact(row: Row) -> Row:
    """Most of a row's text is the same for every slide."""
    return {sys.intern(key): sys.intern(cell) if type(cell) is str else cell for key, cell in row.items()}
