"""OME-Zarr 0.4 and 0.5 in a local folder."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_waveseg.arrays import Array, Box
from napari_waveseg.slides.colour import Layout, channels_are_rgb
from napari_waveseg.slides.level import Scale, downsample_of
from napari_waveseg.slides.limits import BadFileError, check_piece, check_size
from napari_waveseg.slides.pixel_size import believable, microns
from napari_waveseg.slides.slide import Slide
from napari_waveseg.slides.source import Source

_METADATA_FILES = ("zarr.json", ".zattrs", ".zgroup", ".zarray")


def metadata_files(folder: Path) -> list[Path]:
    return [folder / name for name in _METADATA_FILES if (folder / name).is_file()]


@dataclass(frozen=True)
class _ZarrLevel:
    array: Any
    axes: list[str]
    source: Source
    downsample: Scale = (1.0, 1.0)

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.axes, self.array.shape, strict=True))

    @property
    def box(self) -> Box:
        return Box(0, 0, self.sizes["x"], self.sizes["y"])

    def read(self, box: Box, blank: float = 0) -> Array:
        """From the middle focal plane and the first time point."""
        wanted = {"y": box.slices[0], "x": box.slices[1], "c": slice(None), "z": self.sizes.get("z", 0) // 2}
        with self.source.reading():
            pixels = self._filled_with(blank)[tuple(wanted.get(axis, 0) for axis in self.axes)]
        kept = [axis for axis in self.axes if axis in ("y", "x", "c")]
        ordered = pixels.transpose([kept.index(axis) for axis in "yxc" if axis in kept])
        return np.ascontiguousarray(np.atleast_3d(ordered), pixels.dtype.newbyteorder("="))

    def _filled_with(self, blank: float) -> Any:
        """Chunks that were never written take the fill value, which writers leave at black."""
        import zarr

        if self.array.fill_value or not blank:
            return self.array
        metadata = replace(self.array.metadata, fill_value=self.array.dtype.type(blank))
        return zarr.Array(zarr.AsyncArray(metadata, self.array.store_path))


def open_ome_zarr(path: Path) -> Slide:
    group, ome = _image_group(path)
    multiscale = ome["multiscales"][0]
    if "axes" not in multiscale or not all(isinstance(axis, dict) for axis in multiscale["axes"]):
        raise BadFileError("it is OME-Zarr older than version 0.4")
    axes = ["c" if axis.get("type") == "channel" else axis["name"].lower() for axis in multiscale["axes"]]
    source = Source(path, metadata_files(path))
    levels = [_ZarrLevel(group[dataset["path"]], axes, source) for dataset in multiscale["datasets"]]
    base, channels = levels[0], levels[0].sizes.get("c", 1)
    for level in levels:
        check_size(level.box, channels)
        check_piece(math.prod(level.array.chunks) * level.array.dtype.itemsize)
    names = [str(channel.get("label", "")) for channel in ome.get("omero", {}).get("channels", [])]
    dtype = base.array.dtype.newbyteorder("=")
    return Slide.from_raw(
        path,
        [replace(level, downsample=downsample_of(level.box, base.box)) for level in levels],
        Layout(channels, dtype, channels_are_rgb(channels, dtype, names)),
        believable(*(_pixel_length(multiscale, axes.index(axis)) for axis in "xy")),
        source=source,
    )


def _image_group(path: Path) -> tuple[Any, dict[str, Any]]:
    import zarr

    group: Any = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    if "bioformats2raw.layout" in _ome(group):  # a collection, whose first image is the scan
        group = group["0"]
    if "multiscales" not in _ome(group):
        raise BadFileError("it is a Zarr folder, but no OME-Zarr image")
    return group, _ome(group)


def _ome(group: Any) -> dict[str, Any]:
    """Version 0.5 nests what 0.4 keeps at the top."""
    return dict(group.attrs.get("ome", group.attrs))


def _pixel_length(multiscale: dict[str, Any], axis: int) -> float | None:
    steps = [
        step["scale"][axis]
        for owner in (multiscale["datasets"][0], multiscale)
        for step in owner.get("coordinateTransformations", [])
        if "scale" in step
    ]
    return microns(math.prod(steps), multiscale["axes"][axis].get("unit")) if steps else None
