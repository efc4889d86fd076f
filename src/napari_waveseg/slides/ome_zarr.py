"""OME-Zarr 0.4 and 0.5 in a local folder."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_waveseg.arrays import Array, Box
from napari_waveseg.slides.causes import refusing
from napari_waveseg.slides.colour import Layout, channels_are_rgb
from napari_waveseg.slides.level import Scale, downsample_of
from napari_waveseg.slides.limits import (
    LARGEST_METADATA_BYTES,
    MOST_LEVELS,
    BadFileError,
    check_file_size,
    check_size,
    stays_inside,
)
from napari_waveseg.slides.pixel_size import believable, microns
from napari_waveseg.slides.slide import Slide
from napari_waveseg.slides.source import Source

_METADATA_FILES = ("zarr.json", ".zattrs", ".zgroup", ".zarray")
_FEWEST_CHUNK_PIXELS, _MOST_CHUNKS_IN_A_SHARD = 256, 1_000_000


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
    with refusing("its OME-Zarr metadata are cut off or damaged"):
        group, ome = _image_group(path)
        multiscale = ome["multiscales"][0]
        axes, source = _axes(multiscale), Source(path, metadata_files(path))
        datasets = multiscale["datasets"][: MOST_LEVELS + 1]
        levels = [_level(_child(group, dataset["path"]), axes, source) for dataset in datasets]
        if len({(level.sizes.get("c"), level.array.dtype) for level in levels}) > 1:
            raise BadFileError("its levels differ in their channels")
        names = [str(channel.get("label", "")) for channel in ome.get("omero", {}).get("channels", [])]
        pixel_size = believable(*(_pixel_length(multiscale, axes.index(axis)) for axis in "xy"))
        base, channels = levels[0], levels[0].sizes.get("c", 1)
    dtype = base.array.dtype.newbyteorder("=")
    return Slide.from_raw(
        path,
        [replace(level, downsample=downsample_of(level.box, base.box)) for level in levels],
        Layout(channels, dtype, channels_are_rgb(channels, dtype, names)),
        pixel_size,
        source=source,
    )


def _axes(multiscale: dict[str, Any]) -> list[str]:
    if "axes" not in multiscale or not all(isinstance(axis, dict) for axis in multiscale["axes"]):
        raise BadFileError("it is OME-Zarr older than version 0.4")
    axes = ["c" if axis.get("type") == "channel" else axis["name"].lower() for axis in multiscale["axes"]]
    if len(set(axes)) < len(axes):
        raise BadFileError("two of its axes have one name")
    return axes


def _level(array: Any, axes: list[str], source: Source) -> _ZarrLevel:
    from napari_waveseg.slides.zarr_codecs import bounded

    level = _ZarrLevel(bounded(array), axes, source)
    check_size(level.box, level.sizes.get("c", 1))
    chunk = dict(zip(axes, array.chunks, strict=True))
    in_a_shard = math.prod(array.shards or array.chunks) // math.prod(array.chunks)
    pixels = min(chunk["x"], level.box.width) * min(chunk["y"], level.box.height)
    if pixels < min(_FEWEST_CHUNK_PIXELS, level.box.width) or in_a_shard > _MOST_CHUNKS_IN_A_SHARD:
        raise BadFileError("it is cut into too many tiny chunks")
    return level


def _image_group(path: Path) -> tuple[Any, dict[str, Any]]:
    import zarr

    _check_metadata(path)
    store = zarr.storage.LocalStore(path, read_only=True)
    group: Any = zarr.open(store, mode="r", use_consolidated=False)
    if "bioformats2raw.layout" in _ome(group):  # a collection, whose first image is the scan
        group = _child(group, "0")
    if "multiscales" not in _ome(group):
        raise BadFileError("it is a Zarr folder, but no OME-Zarr image")
    return group, _ome(group)


def _child(group: Any, name: str) -> Any:
    if not stays_inside(name):
        raise BadFileError("its OME-Zarr metadata name a level outside its folder")
    _check_metadata(group.store.root / group.path / name)
    return group[name]


def _check_metadata(folder: Path) -> None:
    for file in metadata_files(folder):
        check_file_size(file, LARGEST_METADATA_BYTES, f"its {file.name}")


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
