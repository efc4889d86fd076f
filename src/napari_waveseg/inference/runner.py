"""Filling maps: read a window, screen it, split it into bands, run the networks, store the core."""

from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import NamedTuple

import cv2
import numpy as np

from napari_waveseg.arrays import Array, Box, cut_out
from napari_waveseg.errors import UnreadableRegionError
from napari_waveseg.inference.control import Control
from napari_waveseg.inference.plan import Window, plan_windows
from napari_waveseg.inference.schedule import Schedule
from napari_waveseg.inference.screening import Screening
from napari_waveseg.inference.tiles import predict_by_tiles
from napari_waveseg.maps.grid import CHUNK, Grid
from napari_waveseg.maps.store import Chunk, Maps, Status, cells_of
from napari_waveseg.models.inputs import network_input
from napari_waveseg.models.recipe import Recipe
from napari_waveseg.models.runtimes import Runtime
from napari_waveseg.slides.slide import Slide


class _Reading(NamedTuple):
    inputs: Array
    damaged: set[Chunk]
    artefacts: dict[Chunk, Array]


def fill_maps(
    slide: Slide,
    maps: Maps,
    recipe: Recipe,
    runtime: Runtime,
    control: Control | None = None,
    window: int | None = None,
) -> None:
    """Runs whatever is not done yet. Several lanes work at once, so reading overlaps computing."""
    schedule = Schedule(plan_windows(maps, recipe, window), maps, control or Control())

    def lane() -> None:
        while windows := schedule.take(runtime.batch):
            readings = [_read(slide, maps, recipe, window) for window in windows]
            outputs = _predict(runtime, recipe, [reading.inputs for reading in readings])
            for result in zip(windows, outputs, readings, strict=True):
                _store(maps, *result)
            schedule.finish(windows)

    with ThreadPoolExecutor(runtime.lanes, "waveseg-run") as pool:
        lanes = [pool.submit(lane) for _ in range(min(runtime.lanes, len(schedule.windows)))]
        try:
            wait(lanes, return_when=FIRST_EXCEPTION)
        finally:
            schedule.abandon()
    for finished in lanes:
        finished.result()


def _predict(runtime: Runtime, recipe: Recipe, inputs: Sequence[Array]) -> Iterable[Array]:
    if recipe.tile:
        return [predict_by_tiles(runtime, recipe, window) for window in inputs]
    return runtime.predict(np.stack(inputs) if len(inputs) > 1 else inputs[0][None])


def _read(slide: Slide, maps: Maps, recipe: Recipe, window: Window) -> _Reading:
    screening = Screening(window, maps.grid, recipe.mpp) if recipe.screen else None
    box = _around_both(window.padded, screening.box) if screening else window.padded
    inside = box.clip(maps.grid.pixels)
    pixels, damaged = _read_what_can_be_read(slide, maps.grid, inside)
    if inside != box:
        below, beside = box.bottom - inside.bottom, box.right - inside.right
        pixels = cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REFLECT)
    artefacts = screening.artefacts(pixels[screening.box.within(box)]) if screening else {}
    return _Reading(network_input(pixels[window.padded.within(box)], maps.axis, recipe), damaged, artefacts)


def _around_both(first: Box, second: Box) -> Box:
    return Box(*map(min, first[:2], second[:2]), *map(max, first[2:], second[2:]))


def _read_what_can_be_read(slide: Slide, grid: Grid, box: Box) -> tuple[Array, set[Chunk]]:
    try:
        return slide.read(box, grid.pixel_scale), set()
    except UnreadableRegionError:
        pixels, damaged = np.full((*box.shape, 3), 255, np.uint8), set()
    side = CHUNK * grid.cell
    for part in box.tiles(side):
        try:
            pixels[part.within(box)] = slide.read(part, grid.pixel_scale)
        except UnreadableRegionError:
            damaged.add((part.top // side, part.left // side))
    return pixels, damaged


def _store(maps: Maps, window: Window, values: Array, reading: _Reading) -> None:
    left, top, _, _ = window.padded.over(maps.grid.cell)
    maps.write(
        {
            chunk: None if chunk in reading.damaged else cut_out(values, cells_of(chunk).shift(-left, -top))
            for chunk in window.chunks
            if maps.states[chunk] != Status.DONE
        },
        reading.artefacts,
    )
