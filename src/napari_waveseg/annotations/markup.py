"""What the XML formats share."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml import ElementTree as defused

from napari_waveseg.annotations import marks
from napari_waveseg.annotations.region import Region
from napari_waveseg.arrays import Array

LARGEST_BYTES = 2 << 30
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


def root_tag(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return next(defused.iterparse(file, ["start"], forbid_dtd=True))[1].tag
    except DefusedXmlException as error:
        raise ValueError("it declares a DTD or XML entities, which annotation files never need") from error


def elements(path: Path, tags: Collection[str]) -> Iterator[Element]:
    """The elements with these tags as each ends. They are emptied after use, to keep memory low."""
    if path.stat().st_size > LARGEST_BYTES:
        raise ValueError(f"it is larger than {LARGEST_BYTES >> 20} MB")
    root_tag(path)  # entities can only be declared before the root, so the fast parser is safe after this
    with path.open("rb") as file:
        for _, element in ElementTree.iterparse(file):
            if element.tag in tags:
                yield element
                element.clear()


def numbers(texts: Sequence[str | None]) -> Array:
    """Numbers with a decimal point or a decimal comma."""
    try:
        return np.array([float(text.replace(",", ".")) for text in texts])  # type: ignore[union-attr]
    except AttributeError:
        raise ValueError("a point lacks a coordinate") from None
    except ValueError as error:
        raise ValueError(f"a coordinate is not a number ({str(error).partition(': ')[2][:40]})") from error


def points(vertices: Sequence[Element]) -> Array:
    """The X and Y attributes of the elements."""
    return numbers([vertex.get(axis) for vertex in vertices for axis in "XY"]).reshape(-1, 2)


def region_fields(region: Region, label: str, note: str) -> dict[str, str]:
    fields = marks.mark(region, label, note)
    if region.measurements:
        fields[marks.MEASUREMENTS] = json.dumps(marks.finite(region.measurements))
    return fields


def attributes(values: Mapping[str, object]) -> str:
    return " ".join(f'{name}="{escape(str(value))}"' for name, value in values.items())


def repeated(template: str, rows: Array) -> str:
    """A line for each row of numbers."""
    return (template * len(rows)) % tuple(rows.ravel().tolist())
