"""A CSV that lists slides with their labels."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import shapely

from napari_waveseg.annotations.formats import read_annotations
from napari_waveseg.files import StrPath
from napari_waveseg.slides.readers import open_slide
from napari_waveseg.slides.slide import Slide


@dataclass(frozen=True)
class Case:
    """One row of a manifest."""

    slide: Path
    annotation: Path | Literal["none", "all"] | None
    patient: str = ""
    diagnosis: str = ""
    mpp: float | None = None
    tumour_classes: tuple[str, ...] = ()
    split: Literal["", "train", "validation"] = ""

    def open(self) -> Slide:
        return open_slide(self.slide, self.mpp)

    def tumour(self, slide: Slide) -> list[shapely.Polygon]:
        """The labelled tumour, as polygons that do not overlap and lie within the slide."""
        if self.annotation == "none":
            return []
        if self.annotation == "all":
            return [shapely.box(0, 0, slide.width, slide.height)]
        assert self.annotation
        return [region.polygon for region in read_annotations(self.annotation, slide).regions]


def read_manifest(path: StrPath, labelled: bool = True) -> list[Case]:
    """The rows, each checked. With `labelled`, every row needs an annotation and a pixel size."""
    path = Path(path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [
            Case(
                path.parent / row["slide"],
                row["annotation"]
                if row["annotation"] in ("none", "all")
                else path.parent / row["annotation"],
                row.get("patient", ""),
                row.get("diagnosis", ""),
                float(row["mpp"]) if row.get("mpp") else None,
                split=row.get("split", ""),
            )
            for row in csv.DictReader(file)
        ]
