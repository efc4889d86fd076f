import os
import signal
import subprocess
import sys
from pathlib import Path

import clusters
import psutil
import pytest
from clusters import is_alive, results, statuses, wait_until
from distributed import Client

from napari_waveseg.cohort.batch import segment_many
from napari_waveseg.cohort.cluster import connect


@pytest.mark.parametrize(
    ("cores", "workers", "shares"), [(2, 2, [1, 1]), (2, 1, [2]), (8, 3, [3, 3, 2]), (2, 3, [1, 1, 1])]
)
def test_the_cores_are_shared_out(cores, workers, shares):
    assert connect.core_shares(cores, workers) == shares


def test_a_local_cluster_is_private_and_gives_each_worker_a_core_and_a_gpu(slide, monkeypatch, capfd):
    monkeypatch.setattr(os, "environ", os.environ | {"CUDA_VISIBLE_DEVICES": "3,5"})  # dask changes it
    monkeypatch.setattr(connect, "likely_gpu", lambda: "cuda")
    monkeypatch.setattr(connect, "cores", lambda: 2)
    slides, before = [slide("a.tif"), slide("b.tif", 2)], set(psutil.Process().net_connections())

    with connect.local_cluster(2) as client:
        segment_many(slides, "toy", out="out", device="cpu", client=client)

        workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        sockets = {one for process in [psutil.Process(), *workers] for one in process.net_connections()}
        assert {one.laddr.ip for one in sockets - before} == {"127.0.0.1"}
        assert list(client.nthreads().values()) == [1, 1]
        assert sorted(client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values()) == ["3", "5"]
        with pytest.raises(OSError):
            Client(client.scheduler.address.replace("tls", "tcp"), timeout=0.5)

    assert not any(map(is_alive, workers))
    assert capfd.readouterr() == ("", "")
    segment_many(slides, "toy", out="serial", device="cpu")
    assert results(Path("out")) == results(Path("serial"))


def is_importing(command):
    return sum(child.cpu_times().user > 0.2 for child in command.children()) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="it has no process groups to signal")
@pytest.mark.parametrize("moment", ["starting", "running"])
def test_ctrl_c_stops_quietly_and_leaves_no_worker(slide, moment):
    slides = [slide(f"{number}.tif", 1) for number in range(2)] * 500
    line = ("-m", "napari_waveseg", "segment", *slides, "-m", "toy", "-o", "out", "--workers", 2)
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    # A shell's background jobs ignore Ctrl+C, and so would a command that they start.
    heeding = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with clusters.python(*line, "--device", "cpu", **heeding, **pipes) as command:
        wait_until(
            lambda: is_importing(command) if moment == "starting" else Path("out/summary.csv").exists()
        )
        family = command.children(recursive=True)
        os.killpg(command.pid, signal.SIGINT)
        _, errors = command.communicate()

    assert (command.returncode, errors.strip()) == (130, b"")
    wait_until(lambda: not any(map(is_alive, family)))
    assert moment == "starting" or {status for _, status in statuses(Path("out"))} == {"segmented"}


def test_distributed_is_imported_only_for_a_cluster(slide):
    slide("a.tif")
    code = (
        "import sys; from napari_waveseg.cli import main; "
        "sys.exit(main('segment a.tif -m toy --device cpu'.split()) or 'distributed' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
