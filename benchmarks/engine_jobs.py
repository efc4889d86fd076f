"""The work that engine.py runs in processes of their own. Each job prints one number.

python benchmarks/engine_jobs.py JOB SLIDE OUT
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from napari_waveseg import Analysis, load_model, segment
from napari_waveseg.annotations.raster import rasterise
from napari_waveseg.arrays import Box, enlarged
from napari_waveseg.maps.grid import MASK_STEP
from napari_waveseg.models.inputs import network_input
from napari_waveseg.models.runtimes import open_runtime

PATCH, OVERLAP = 1024, 1 / 8
SQUARE = 2048  # the network alone sees the tissue's area as squares of this side
MONAI_MASK = "monai.npy"


def monai(slide: Path, out: Path) -> float:
    """Seconds for PatchInferer to reach a mask, with our tissue mask and network. It traces no outlines."""
    import torch
    from monai.inferers import PatchInferer, WSISlidingWindowSplitter

    from napari_waveseg.models.torch_runtime import load_network

    start, model = time.perf_counter(), load_model()
    with Analysis.open(slide, out=out / "monai") as analysis:
        maps = analysis.begin(model)

    def has_tissue(patch: torch.Tensor, location: tuple[int, int]) -> bool:
        top, left = location
        return maps.tissue[
            Box.around((left, top, left + PATCH, top + PATCH), maps.grid.mask_scale).slices
        ].any()

    def bands(patch: torch.Tensor) -> torch.Tensor:
        pixels = np.ascontiguousarray(patch[0].permute(1, 2, 0).numpy())
        return torch.from_numpy(network_input(pixels, maps.axis, model.info.recipe))[None]

    splitter = WSISlidingWindowSplitter(PATCH, OVERLAP, filter_fn=has_tissue, reader="OpenSlide")
    with torch.inference_mode():
        merged = PatchInferer(splitter, preprocessing=bands)(str(slide), load_network(model))
        values = merged[0].nan_to_num_().mul_(255).round_().byte().permute(1, 2, 0).contiguous().numpy()
    fusion = model.info.fusion()
    tissue = enlarged(maps.tissue, MASK_STEP, Box.of(values))
    np.save(out / MONAI_MASK, (fusion.score(values) > fusion.threshold) & tissue)
    return time.perf_counter() - start


def agreement(slide: Path, out: Path) -> float:
    """Dice of our outlines and MONAI's mask, which shows that both did the same job."""
    theirs = np.load(out / MONAI_MASK)
    with Analysis.open(slide, out=out) as analysis:
        polygons = [region.polygon for region in analysis.regions()]
        ours = rasterise(polygons, Box.of(theirs), analysis.maps.grid.scale)
    return 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())


def api(slide: Path, out: Path) -> float:
    start = time.perf_counter()
    with segment(slide, out=out, device="cpu") as analysis:
        analysis.regions()
    return time.perf_counter() - start


def network(slide: Path, out: Path) -> float:
    """Seconds for the warm runtime, with a run's threads, to pass over the tissue's area without a halo."""
    with Analysis.open(slide, out=out) as analysis:
        windows = analysis.maps.tissue_in_chunk.sum() / SQUARE**2
    bands = np.random.default_rng(0).standard_normal((1, 4, SQUARE // 2, SQUARE // 2), np.float32)
    with closing(open_runtime(load_model(), "cpu")) as runtime, ThreadPoolExecutor(runtime.lanes) as pool:
        list(pool.map(runtime.predict, [bands] * runtime.lanes))
        count = max(1, round(windows / runtime.lanes)) * runtime.lanes
        start = time.perf_counter()
        list(pool.map(runtime.predict, [bands] * count))
        return (time.perf_counter() - start) * windows / count


if __name__ == "__main__":
    job = {"monai": monai, "agreement": agreement, "api": api, "network": network}[sys.argv[1]]
    print(job(Path(sys.argv[2]), Path(sys.argv[3])))
