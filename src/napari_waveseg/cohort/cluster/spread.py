"""One slide on many workers. They run its windows, and the worker that has the slide alone writes them."""

from collections.abc import Callable
from itertools import islice
from math import ceil

from distributed import as_completed, get_client

from napari_waveseg.cohort.case import Case
from napari_waveseg.cohort.cluster.residence import Ticket, require_slide, resident
from napari_waveseg.inference.control import Control
from napari_waveseg.inference.plan import Window, plan_windows
from napari_waveseg.inference.schedule import Schedule
from napari_waveseg.inference.windows import Found, run_windows
from napari_waveseg.maps.grid import Grid
from napari_waveseg.maps.store import Maps
from napari_waveseg.wavelet.projection import Axis

_LARGEST_PARCEL = 8  # batches; each parcel opens the slide anew


def run_parcel(ticket: Ticket, case: Case, grid: Grid, axis: Axis, parcel: list[list[Window]]) -> list[Found]:
    job, runtime = resident(ticket)
    require_slide(case)
    with case.open() as slide:
        recipe = job.model.info.recipe
        return [found for batch in parcel for found in run_windows(slide, grid, axis, recipe, runtime, batch)]


def spread(ticket: Ticket, case: Case, maps: Maps, control: Control, threads: Callable[[], int]) -> None:
    """`threads` says how many of the cluster's the slide may keep busy just now."""
    job, runtime = resident(ticket)
    schedule = Schedule(plan_windows(maps, job.model.info.recipe), maps, control)
    batches, left = iter(lambda: schedule.take(runtime.batch), []), len(schedule.windows)
    client, ended, parcels = get_client(), as_completed(), {}
    try:
        while True:
            # Two a thread, so that none waits for its next; smaller ones last, so that all end together.
            while len(parcels) < 2 * threads():
                size = min(_LARGEST_PARCEL, ceil(left / runtime.batch / (4 * threads())))
                if not (parcel := list(islice(batches, size))):
                    break
                future = client.submit(run_parcel, ticket, case, maps.grid, maps.axis, parcel, pure=False)
                parcels[future] = [window for batch in parcel for window in batch]
                left -= len(parcels[future])
                ended.add(future)
            if not parcels or control.cancelled.is_set():
                return
            for found in (future := next(ended)).result():
                maps.write(found.chunks, found.artefacts)
            schedule.finish(parcels.pop(future))
    finally:
        client.cancel(list(parcels))
