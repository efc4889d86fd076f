"""Segments a folder of slides on a local cluster of one-thread workers.

python -m benchmarks.workers COUNT SLIDES OUT
"""

import sys

from napari_waveseg.cohort.batch import segment_many
from napari_waveseg.cohort.cluster.connect import local_cluster


def main(count: str, slides: str, out: str) -> None:
    with local_cluster(int(count), "cpu", threads=1) as client:
        outcomes = segment_many(slides, out=out, device="cpu", client=client)
    if failures := [outcome.message for outcome in outcomes if not outcome.ok]:
        raise SystemExit(failures[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
