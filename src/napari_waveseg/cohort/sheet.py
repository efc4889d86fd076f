"""The cells of a manifest, however a spreadsheet or a person saved them."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from napari_waveseg.errors import ManifestError

COLUMNS = ("slide", "annotation", "patient", "diagnosis", "mpp", "tumour_classes", "split")
LARGEST_BYTES = 50 << 20
HEADER_WITHIN = 50

_DELIMITERS = ",;\t|"
_OTHER_NAMES = {
    **{column.replace("_", ""): column for column in COLUMNS},
    **dict.fromkeys(("slides", "slidepath", "slidefile"), "slide"),
    **dict.fromkeys(("annotations", "annotationpath", "annotationfile"), "annotation"),
    **dict.fromkeys(("patients", "patientid"), "patient"),
    **dict.fromkeys(("tumorclasses", "tumorclass", "tumourclass"), "tumour_classes"),
}


class Row(NamedTuple):
    number: int
    """As a spreadsheet shows it."""
    cells: dict[str, str]
    """By column, for the columns that the sheet has."""
    fault: str = ""


class Sheet(NamedTuple):
    columns: set[str]
    rows: list[Row]


def read_sheet(path: Path) -> Sheet:
    text = _text(path)
    try:
        header_number, delimiter, header = _find_header(path, text)
        columns = [_column(cell) for cell in header]
        if repeated := [name for name in COLUMNS if columns.count(name) > 1]:
            raise ManifestError(f"{path.name}, row {header_number}: There are two {repeated[0]} columns.")
        # An open quotation swallows every row after it, and so the empty one added here too.
        *records, (last_number, swallowed) = _records(text + "\n\n", delimiter)
        if swallowed:
            raise ManifestError(f"{path.name}, row {last_number}: A quotation mark is not closed.")
        rows = [
            Row(number, _named(columns, cells), _misfit(header, cells))
            for number, cells in records[header_number:]
            if any(cells) and cells != header
        ]
    except csv.Error as error:
        raise ManifestError(f"{path.name} is not a CSV file: {error}.") from error
    return Sheet(set(columns) - {""}, rows)


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise ManifestError(f"{path.name} is larger than {LARGEST_BYTES >> 20} MB, so it is no manifest.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise ManifestError(f'{path.name} is not UTF-8 text: save it as "CSV UTF-8".') from error
    except OSError as error:
        raise ManifestError(f"{path.name} cannot be read: {error.strerror}.") from error


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    for number, cells in enumerate(
        csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1
    ):
        yield number, [cell.strip() for cell in cells]


def _find_header(path: Path, text: str) -> tuple[int, str, list[str]]:
    """The row, and the delimiter, that give the most known columns: a title may well read "Slides"."""
    start = "\n".join(text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN])
    candidates = [
        (len(columns - {""}), number, delimiter, cells)
        for delimiter in _DELIMITERS
        for number, cells in _records(start, delimiter)
        if "slide" in (columns := {_column(cell) for cell in cells})
    ]
    if not candidates:
        raise ManifestError(f"{path.name} has no header row with a column named slide.")
    return max(candidates, key=lambda candidate: (candidate[0], -candidate[1]))[1:]


def _column(heading: str) -> str:
    """The column that a heading such as "Tumor classes" or "MPP (µm/px)" names, if any."""
    return _OTHER_NAMES.get(re.sub(r"\(.*\)|\[.*\]|[\s_\-#*:\"']", "", heading.casefold()), "")


def _named(columns: list[str], cells: list[str]) -> dict[str, str]:
    padded = cells + [""] * len(columns)
    return {column: cell for column, cell in zip(columns, padded, strict=False) if column}


def _misfit(header: list[str], cells: list[str]) -> str:
    """Why a row's cells may have slid into the wrong columns."""
    headed = max(place for place, heading in enumerate(header, 1) if heading)
    columns = [_column(heading) for heading in header]
    pair = cells[columns.index("mpp") :][:2] if "mpp" in columns else []
    split_number = len(pair) == 2 and all(map(str.isdigit, pair))
    if any(cells[len(header) :]) or (split_number and (len(cells) > len(header) or any(cells[headed:]))):
        return "It has more cells than the header: put quotation marks around a value that holds a comma."
    return ""
