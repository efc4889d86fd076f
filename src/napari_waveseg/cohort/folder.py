"""A folder of slides beside same-named annotation files, in place of a manifest."""

from collections import defaultdict
from pathlib import Path

from napari_waveseg.annotations.formats import READ_SUFFIXES, is_annotation_file
from napari_waveseg.slides.readers import MASK_ENDING, slides_in
from napari_waveseg.slides.slide import stem_of


def slides_with_annotations(folder: Path) -> dict[Path, list[Path]]:
    """Each slide, with the files named after it: `x.xml`, `x.ndpi.ndpa`, `x.mask.png` or `x_mask.tif`."""
    annotations = {path for path in folder.iterdir() if is_annotation_file(path)}
    named: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(annotations):
        named[_subject(path)].append(path)
    return {
        slide: [path for name in _names(slide) for path in named[name]]
        for slide in slides_in(folder)
        if slide not in annotations
    }


def _subject(annotation: Path) -> str:
    name = annotation.name.casefold()
    suffix = max((suffix for suffix in READ_SUFFIXES if name.endswith(suffix)), key=len)
    return MASK_ENDING.sub("", name.removesuffix(suffix))


def _names(slide: Path) -> list[str]:
    return list(dict.fromkeys(name.casefold() for name in (stem_of(slide), slide.stem, slide.name)))
