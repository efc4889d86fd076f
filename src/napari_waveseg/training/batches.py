"""The batch for each training step."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import cv2
import numpy as np
from torch.utils.data import DataLoader

from napari_waveseg.arrays import Array
from napari_waveseg.models.inputs import network_input
from napari_waveseg.models.recipe import Recipe
from napari_waveseg.training.augment import AUGMENTATIONS, wobbled_axis
from napari_waveseg.training.sampling import Sampler

Batch = tuple[Array, Array]
"""The networks' input, and each cell's shares of tumour and of labelled area."""
_AHEAD = 4  # batches; steps take unequal times


@dataclass(frozen=True)
class Batches:
    """A batch depends only on the seed and the step, so that training resumes exactly."""

    sampler: Sampler
    recipe: Recipe
    seed: int
    augmented: bool = True

    def __getitem__(self, step: int) -> Batch:
        random = np.random.default_rng([self.seed, step])
        schedule = self.recipe.schedule
        side, size = schedule.patches[step % len(schedule.patches)]
        patches = [self.sampler.draw(side, random, schedule.zoom) for _ in range(size)]
        if self.augmented:
            patches = AUGMENTATIONS[schedule.augmentation](patches, self.recipe.mpp, random)
        cells = (side // self.recipe.cell,) * 2
        inputs = [network_input(one.pixels, wobbled_axis(one.pixels, random), self.recipe) for one in patches]
        labels = [cv2.resize(one.label, cells, interpolation=cv2.INTER_AREA) for one in patches]
        return np.stack(inputs), np.stack(labels).transpose(0, 3, 1, 2).astype(np.float32) / 255

    def ahead(self, first: int, processes: int = 0) -> Generator[Batch, None, None]:
        """From a step on, made while the network learns: by a thread, or by processes to feed a GPU."""
        if processes:
            dataset: Any = self
            steps = range(first, 2**31)
            yield from DataLoader(dataset, None, sampler=steps, num_workers=processes, collate_fn=tuple)
            return
        with ThreadPoolExecutor(1, "waveseg-batches") as pool:
            requests = (pool.submit(self.__getitem__, step) for step in count(first))
            coming = deque(islice(requests, _AHEAD))
            for request in requests:
                coming.append(request)
                yield coming.popleft().result()
