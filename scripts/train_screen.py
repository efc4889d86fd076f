"""Trains the artefact screen on artefacts drawn over real tissue: about twelve minutes on one core.

python scripts/train_screen.py DATA --without VALIDATION.csv...
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from screen_examples import Examples, tissue_sources
from torch import Tensor, nn

from napari_waveseg.models.screen import SCREEN_FILE, screen_input

BATCH = 16
WIDTH = 32
CLEAN_WEIGHT = 2.0


def layer(inputs: int, outputs: int, **shape: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, bias=False, **shape), nn.BatchNorm2d(outputs), nn.ReLU())


class Screen(nn.Module):
    """Sees one square around through its input and stem, and five more through its context."""

    def __init__(self) -> None:
        super().__init__()
        widths = ((4, 16), (16, 16), (16, WIDTH))
        self.stem = nn.Sequential(*(layer(*pair, kernel_size=4, stride=2, padding=1) for pair in widths))
        self.context = nn.ModuleList(
            layer(WIDTH, WIDTH, kernel_size=3, padding=step, dilation=step) for step in (1, 2, 1, 1)
        )
        self.head = nn.Conv2d(WIDTH, 1, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.stem(pixels)
        for block in self.context:
            features = features + block(features)
        return self.head(features)


def loss_on_batch(network: Screen, examples: Examples) -> Tensor:
    pixels, targets, known = zip(*(examples.draw() for _ in range(BATCH)), strict=True)
    inputs = torch.from_numpy(np.stack([screen_input(image) for image in pixels]))
    with torch.autocast("cpu", torch.bfloat16):
        logits = network(inputs.contiguous(memory_format=torch.channels_last))[:, 0]
    target = torch.from_numpy(np.stack(targets))
    weight = torch.from_numpy(np.stack(known)) * torch.where(target, 1, CLEAN_WEIGHT)
    return nn.functional.binary_cross_entropy_with_logits(logits.float(), target.float(), weight)


def train(examples: Examples, steps: int) -> Screen:
    network = Screen().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps, pct_start=0.1)
    losses = []
    for step in range(1, steps + 1):
        loss = loss_on_batch(network, examples)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 500 == 0 or step == steps:
            print(f"step {step}: loss {np.mean(losses[-500:]):.4f}, {time.process_time():.0f} s", flush=True)
    return network.eval()


def export(network: Screen, path: Path) -> None:
    torch.onnx.export(
        nn.Sequential(network, nn.Sigmoid()).eval(),
        (torch.zeros(1, 4, 64, 64),),
        path,
        dynamo=False,
        opset_version=18,
        input_names=["pixels"],
        dynamic_axes={"pixels": {2: "y", 3: "x"}},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of glas, ebhi, lung and textures")
    parser.add_argument(
        "--without", type=Path, nargs="*", default=[], help="manifests of patients to leave out"
    )
    parser.add_argument("--steps", type=int, default=24000)
    parser.add_argument("--out", type=Path, default=SCREEN_FILE)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    examples = Examples(tissue_sources(arguments.data, arguments.without), np.random.default_rng(0))
    export(train(examples, arguments.steps), arguments.out)


if __name__ == "__main__":
    main()
