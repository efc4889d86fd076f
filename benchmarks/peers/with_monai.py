"""MONAI's PatchInferer, from a slide to a mask."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import zarr
from monai.inferers import PatchInferer, WSISlidingWindowSplitter

from benchmarks.peers.common import OVERLAP, PATCH, Task, parser

Network = Callable[[torch.Tensor], torch.Tensor]


class GlassSkippingSplitter(WSISlidingWindowSplitter):
    """MONAI's own calls `filter_fn` only after it has read the patch."""

    def _get_patch(self, inputs, location, patch_size):
        wanted = self.filter_fn(None, location)
        return super()._get_patch(inputs, location, patch_size) if wanted else torch.empty(0)


def in_torch(task: Task) -> Network:
    from napari_waveseg.models.torch_runtime import load_network  # the tuned run need not pay for it

    network = load_network(task.model)
    return lambda bands: network(bands.float())


def in_onnx_runtime(task: Task) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(task.model.graph, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    torch.set_num_threads(1)  # torch only merges here, and its idle threads would spin
    return lambda bands: torch.from_numpy(session.run(None, {name: bands.numpy()})[0])


def main(slide: Path, out: Path, tuned: bool) -> None:
    task = Task(slide)
    splitter = partial(GlassSkippingSplitter if tuned else WSISlidingWindowSplitter, reader="OpenSlide")
    inferer = PatchInferer(
        splitter(PATCH, OVERLAP, filter_fn=lambda patch, location: task.has_tissue(*location[::-1])),
        preprocessing=lambda patch: torch.from_numpy(task.bands(patch[0].permute(1, 2, 0).numpy()))[None],
        postprocessing=lambda output: torch.from_numpy(task.fused(output[0]))[None, None],
        buffer_size=4 if tuned else 0,
    )
    with torch.inference_mode():
        score = inferer(str(slide), in_onnx_runtime(task) if tuned else in_torch(task))
    zarr.save_array(out / "predictions", score[0, 0].numpy() > task.fusion.threshold)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--tuned", action="store_true", help="our ONNX graph, a buffer, and no glass read")
    main(**vars(arguments.parse_args()))
