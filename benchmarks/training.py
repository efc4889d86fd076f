"""Training on a cohort of average-sized synthetic slides, against the same networks fed from memory.

Usage: python benchmarks/training.py FOLDER [STEPS]     (the slides are made in FOLDER once)
"""

import sys
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

import psutil

from napari_waveseg.annotations.formats import write_annotations
from napari_waveseg.annotations.region import Annotations, Region
from napari_waveseg.models.networks import Ensemble, best_device
from napari_waveseg.models.recipes import RECIPES
from napari_waveseg.slides.synthetic import SyntheticSlide
from napari_waveseg.training.batches import Batches
from napari_waveseg.training.cohort import Cohort
from napari_waveseg.training.loop import Limits, Trainer
from napari_waveseg.training.sampling import Sampler


def make_cohort(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(3):
        if not (folder / f"{seed}.geojson").exists():
            slide = SyntheticSlide(43443, 28645, seed)
            slide.write(folder / f"{seed}.tif")
            write_annotations(
                folder / f"{seed}.geojson",
                Annotations([Region(gland, source="user") for gland in slide.tumour()]),
            )
    return Cohort.read([folder])


def rate(trainer, batches, steps):
    start = time.perf_counter()
    for batch in islice(batches, steps):
        trainer.learn(batch)
    return steps / (time.perf_counter() - start)


def main(folder, steps=30):
    recipe, steps = RECIPES["wavelet"], int(steps)
    batches = Batches(Sampler(make_cohort(Path(folder)).groups, [1], recipe.mpp), recipe, seed=0)
    trainer = Trainer(Ensemble(recipe), best_device(), None, "", Limits())
    in_memory = cycle([batches[step] for step in range(3)])
    rate(trainer, in_memory, 6)
    with closing(trainer.feed(batches)) as lazily:
        for _ in range(3):
            fed, sampled = rate(trainer, in_memory, steps), rate(trainer, lazily, steps)
            memory = psutil.Process().memory_info().rss / 1e9
            print(f"Slides {sampled:.2f} steps/s, memory {fed:.2f}: {sampled / fed:.0%}. RSS {memory:.2f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
