"""A scheduler and two workers, each a process of its own, with a working folder that is not ours."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import clusters
import psutil
import pytest
from clusters import events, results, statuses, wait_until
from distributed import Client

from napari_waveseg.cli import main
from napari_waveseg.cohort.batch import segment_many


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with (
        clusters.scheduler(folder) as (address, _),
        clusters.workers(address, folder, "--nworkers", 2, "--nthreads", 1, "--preload", "clusters"),
        Client(address, set_as_default=False, timeout=120) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    cluster.wait_for_workers(2, timeout=120)
    return cluster


def command(client, line):
    return f"segment {line} -m toy --device cpu -o out --scheduler {client.scheduler.address}".split()


def serial(*slides):
    segment_many(slides, "toy", out="serial", device="cpu")
    return results(Path("serial"))


def test_a_cohort_gives_a_serial_runs_files_and_a_second_run_does_no_work(client, slide, capsys):
    Path("bad.tif").write_text("not a slide")
    Path("w").mkdir()
    Path("w/a.tif").write_text("not a slide, so it takes no name")
    slides = [
        *("w/a.tif", slide("x/a.tif", 3), slide("y/a.tif", 1), slide("z/a.tif", 2), "x/a.tif"),
        *("bad.tif", "missing.tif", slide("b.tif"), slide("c.tif", 2), slide("d.tif")),
    ]

    assert main(command(client, " ".join(map(str, slides)))) == 1

    assert sorted(line.split()[1] for line in capsys.readouterr().err.splitlines()) == [
        *("a.tif", "bad.tif", "missing.tif")
    ]
    assert results(Path("out")) == serial(*slides) and len(results(Path("out"))) == 7
    openers = [process for process, _ in events("runtime")]
    assert len(openers) == len(set(openers)) == 2
    assert len(events("window")) == 10

    outcomes = segment_many(slides, "toy", out="out", device="cpu", client=client)

    assert [outcome.slide for outcome in outcomes] == list(map(Path, slides))
    assert (len(events("runtime")), len(events("window"))) == (2, 10)
    assert results(Path("out")) == results(Path("serial"))
    assert not client.list_datasets() and not list(Path("out").glob(".run-*"))


def test_one_slide_runs_on_both_workers_and_one_of_them_writes(client, slide):
    Path("slow").touch()
    assert main(command(client, slide("slow.tif", 24))) == 0

    assert len({process for process, _ in events("window")}) == 2
    assert len({process for process, _ in events("write")}) == 1
    assert len(events("window")) == 24
    assert results(Path("out")) == serial("slow.tif")


@pytest.mark.parametrize("victim", ["writer", "helper"])
def test_a_killed_worker_costs_nothing(client, slide, victim):
    Path("slow").touch()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(main, command(client, slide("slow.tif", 30)))
        wait_until(lambda: len({process for process, _ in events("window")}) == 2)
        writer = events("write")[0][0]
        helper = next(process for process, _ in events("window") if process != writer)
        psutil.Process(writer if victim == "writer" else helper).kill()
        Path("slow").unlink()

    assert run.result() == 0
    assert results(Path("out")) == serial("slow.tif")


def test_a_slide_that_crashes_its_worker_is_named_and_costs_no_other(client, slide, capsys):
    slides = [slide(f"{name}.tif", spots) for spots, name in enumerate(("a", "poison", "b", "c"), 1)]

    assert main(command(client, " ".join(map(str, slides)))) == 1

    (error,) = capsys.readouterr().err.splitlines()
    assert error.startswith("waveseg: poison.tif crashed every worker that took it")
    assert [status for _, status in statuses(Path("out"))] == [
        "segmented",
        "failed",
        "segmented",
        "segmented",
    ]


def test_a_killed_command_leaves_a_summary_and_its_workers_stop(client, slide):
    Path("slow").touch()
    line = command(client, f"{slide('a.tif')} {slide('slow.tif', 120)}")
    with clusters.python("-m", "napari_waveseg", *line, stdout=subprocess.DEVNULL):
        wait_until(Path("out/summary.csv").exists)
    wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values()))

    assert statuses(Path("out")) == [("a.tif", "segmented")]
    assert len(events("window")) < 120
    Path("slow").unlink()
    assert main(line) == 0
    assert results(Path("out")) == serial("a.tif", "slow.tif")
