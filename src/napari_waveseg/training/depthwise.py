"""A faster backward pass for depthwise convolutions on the CPU.

oneDNN has no tuned kernel for most of their weight gradients, which then take almost half of a step.
"""

from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, image: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
        context.save_for_backward(image, weight)
        context.geometry = stride, padding
        return conv2d(image, weight, None, stride, padding, groups=len(weight))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        image, weight = context.saved_tensors
        stride, padding = context.geometry
        to_image, _, _ = torch.ops.aten.convolution_backward(
            gradient,
            image,
            weight,
            None,
            [stride] * 2,
            [padding] * 2,
            [1, 1],
            False,
            [0, 0],
            len(weight),
            [True, False, False],
        )
        padded, gradient = (
            pad(image.permute(0, 2, 3, 1), (0, 0, *[padding] * 4)).float(),
            gradient.permute(0, 2, 3, 1).float(),
        )
        _, height, width, channels = gradient.shape
        taps = [
            (padded[:, y::stride, x::stride][:, :height, :width] * gradient).reshape(-1, channels).sum(0)
            for y, x in product(*map(range, weight.shape[2:]))
        ]
        return to_image, torch.stack(taps, dim=1).view(weight.shape).to(weight.dtype), None, None


def _forward(layer: nn.Conv2d, image: Tensor) -> Tensor:
    if not torch.is_grad_enabled():
        return nn.Conv2d.forward(layer, image)
    return _Depthwise.apply(image, layer.weight.to(image.dtype), layer.stride[0], layer.padding[0])


def speed_up_depthwise(network: nn.Module) -> None:
    for layer in network.modules():
        if (
            type(layer) is nn.Conv2d
            and layer.groups == layer.in_channels == layer.out_channels > 1
            and layer.bias is None
            and layer.dilation == (1, 1)
            and (layer.kernel_size[0] > 3 or layer.stride[0] > 1)
        ):
            layer.forward = partial(_forward, layer)  # type: ignore[method-assign]
