import multiprocessing
import random
import time

import pytest
from desks import desk
from shapely import box

from napari_waveseg import Analysis


def stroke(number):
    return box(0, 0, 1 + number / 4, 1)


def draw(folder, finished):
    """Each stroke is wider than the last, and every third is also undone and redone."""
    corrections = Analysis.open(folder).corrections
    while corrections.redo():
        pass
    while True:
        number = len(corrections.log.edits)
        corrections.add(stroke(number))
        finished.send(number + 1)
        if number % 3 == 2:
            corrections.undo()
            corrections.redo()


@pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="50 cold starts take minutes"
)
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_no_finished_stroke_is_lost_to_a_kill(tmp_path):
    with desk(tmp_path, size=(4096, 16)) as analysis:
        analysis.update()
    context, moments = multiprocessing.get_context("fork"), random.Random(0)
    for _ in range(50):
        told, finished = context.Pipe(duplex=False)
        child = context.Process(target=draw, args=(analysis.folder, finished))
        child.start()
        try:
            assert told.poll(60)
            time.sleep(moments.uniform(0, 0.02))
        finally:
            child.kill()
            child.join()
        while told.poll():
            count = told.recv()
        with Analysis.open(analysis.folder) as found:
            found.corrections.redo()
            zones = [edit.zone.area for edit in found.corrections.log.edits]
            assert count <= len(zones) <= count + 1
            assert zones == [stroke(number).area for number in range(len(zones))]
            assert [region.polygon.area for region in found.regions()] == zones[-1:]
