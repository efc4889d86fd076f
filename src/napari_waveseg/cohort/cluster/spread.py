"""One slide on many workers. They run its windows, and the worker that has the slide alone writes them."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from distributed import Future, as_completed, get_client

from napari_waveseg.cohort.case import Case
from napari_waveseg.cohort.cluster.residence import Ticket, require_slide, resident
from napari_waveseg.cohort.cluster.sealed import submit_sealed
from napari_waveseg.inference.control import Control
from napari_waveseg.inference.plan import Window, plan_windows, tissue_pixels
from napari_waveseg.inference.schedule import Schedule
from napari_waveseg.inference.windows import Found, run_windows
from napari_waveseg.maps.grid import Grid
from napari_waveseg.maps.store import Maps
from napari_waveseg.models.runtimes import Runtime, suited
from napari_waveseg.wavelet.projection import Axis

_LARGEST_PARCEL = 8  # batches; each parcel opens the slide anew


class _Layout(NamedTuple):
    """What a window's work needs of the maps."""

    grid: Grid
    axis: Axis
    tissue_pixels: float

    def runtime(self, ticket: Ticket) -> Runtime:
        return suited(resident(ticket).runtime, self.tissue_pixels)


def run_parcel(ticket: Ticket, case: Case, layout: _Layout, parcel: list[list[Window]]) -> list[Found]:
    recipe, runtime = resident(ticket).job.model.info.recipe, layout.runtime(ticket)
    require_slide(case)
    with case.open() as slide:
        run = partial(run_windows, slide, layout.grid, layout.axis, recipe, runtime)
        return [found for batch in parcel for found in run(batch)]


def spread(ticket: Ticket, case: Case, maps: Maps, control: Control, threads: Callable[[], int]) -> None:
    """`threads` says how many of the cluster's the slide may keep busy just now."""
    layout = _Layout(maps.grid, maps.axis, tissue_pixels(maps))
    batch, recipe = layout.runtime(ticket).batch, resident(ticket).job.model.info.recipe
    schedule = Schedule(plan_windows(maps, recipe, uniform=batch > 1), maps, control)
    parcels, ended = _parcels(schedule, batch, threads), as_completed()
    running: dict[Future[list[Found]], list[list[Window]]] = {}
    try:
        while not control.cancelled.is_set():
            # Two for each thread, so that none waits for its next.
            for parcel in islice(parcels, max(0, 2 * threads() - len(running))):
                future = submit_sealed(get_client(), run_parcel, ticket, case, layout, parcel)
                running[future] = parcel
                ended.add(future)
            if not running:
                return
            for found in (future := next(ended)).result():
                maps.write(found.chunks, found.artefacts)
            schedule.finish(list(chain(*running.pop(future))))
    finally:
        for future in running:
            future.release()


def _parcels(schedule: Schedule, batch: int, threads: Callable[[], int]) -> Iterator[list[list[Window]]]:
    """They get smaller towards the end, so that all threads end together."""
    batches, left = iter(lambda: schedule.take(batch), []), len(schedule.windows)
    while parcel := list(islice(batches, min(_LARGEST_PARCEL, math.ceil(left / batch / 4 / threads())))):
        left -= sum(map(len, parcel))
        yield parcel
