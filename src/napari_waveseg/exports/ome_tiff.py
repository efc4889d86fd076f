"""Maps as a pyramidal OME-TIFF."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, SubElement, tostring

import imagecodecs
import numpy as np
import tifffile

from napari_waveseg.analysis.analysis import Analysis
from napari_waveseg.arrays import Array, Box, cut_out
from napari_waveseg.exports.map_image import TILE, MapImage

_SCHEMA = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_ome_tiff(analysis: Analysis, path: Path) -> None:
    image = MapImage(analysis)
    with (
        tempfile.TemporaryFile(dir=path.parent) as scratch,
        tifffile.TiffWriter(path, bigtiff=True, ome=False) as file,
    ):
        spool = _Spool(image, scratch)
        for level, box in enumerate(image.levels):
            x, y = image.cell_um(level)
            file.write(
                spool.tiles(level),
                shape=(len(image.channels), *box.shape),
                dtype=np.uint8,
                tile=(TILE, TILE),
                compression="zlib",
                photometric="minisblack",
                subifds=None if level else len(image.levels) - 1,
                subfiletype=int(level > 0),
                resolution=(1e4 / x, 1e4 / y),
                resolutionunit="centimeter",
                description=None if level else _ome_xml(image),
                software="napari-waveseg",
                metadata=None,
            )


class _Spool:
    """Tiles are made depth first, and TIFF wants them by level and channel: they wait in a file."""

    def __init__(self, image: MapImage, file: IO[bytes]) -> None:
        self._image, self._file = image, file
        self._blank = self._keep(np.zeros((TILE, TILE), np.uint8))
        self._places = {
            (tile.level, channel, tile.box): self._keep(plane)
            for tile in image.tiles()
            for channel, plane in enumerate(tile.planes)
        }

    def tiles(self, level: int) -> Iterator[bytes]:
        for channel in range(len(self._image.channels)):
            for box in self._image.levels[level].tiles(TILE):
                start, length = self._places.get((level, channel, box), self._blank)
                self._file.seek(start)
                yield self._file.read(length)

    def _keep(self, plane: Array) -> tuple[int, int]:
        packed = imagecodecs.deflate_encode(cut_out(plane, Box(0, 0, TILE, TILE)).tobytes(), level=1)
        return self._file.tell(), self._file.write(packed)


def _ome_xml(image: MapImage) -> bytes:
    """Not by tifffile, which leaves the quotes in a slide's name unescaped."""
    root = Element("OME", xmlns=_SCHEMA, Creator=image.facts["software"])
    entry = SubElement(root, "Image", ID="Image:0", Name=image.facts["slide"])
    entry.append(_pixels(image))
    SubElement(entry, "AnnotationRef", ID="Annotation:0")
    annotations = SubElement(root, "StructuredAnnotations")
    annotation = SubElement(annotations, "MapAnnotation", ID="Annotation:0", Namespace="napari-waveseg")
    pairs = SubElement(annotation, "Value")
    for name, text in image.facts.items():
        SubElement(pairs, "M", K=name).text = text
    markup = '<?xml version="1.0" encoding="UTF-8"?>' + tostring(root, "unicode")
    return _NOT_XML.sub("\ufffd", markup).encode("ascii", "xmlcharrefreplace")


def _pixels(image: MapImage) -> Element:
    """Physical sizes are in the schema's default unit, µm."""
    box, count, (x, y) = image.levels[0], len(image.channels), image.cell_um(0)
    sizes = {"SizeX": box.width, "SizeY": box.height, "SizeC": count, "SizeZ": 1, "SizeT": 1}
    numbers = {name: str(value) for name, value in {**sizes, "PhysicalSizeX": x, "PhysicalSizeY": y}.items()}
    pixels = Element(
        "Pixels", numbers, ID="Pixels:0", DimensionOrder="XYCZT", Type="uint8", BigEndian="false"
    )
    for index, channel in enumerate(image.channels):
        rgba = str(int.from_bytes(bytes.fromhex(f"{channel.colour}FF"), signed=True))
        SubElement(
            pixels, "Channel", ID=f"Channel:0:{index}", Name=channel.name, SamplesPerPixel="1", Color=rgba
        )
    SubElement(pixels, "TiffData", IFD="0", PlaneCount=str(count))
    return pixels
