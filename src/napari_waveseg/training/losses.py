"""Training losses. `known` weighs each cell: 0 where nobody has labelled it."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

_FOCUS = 2


def dice(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Pooled over the batch, so that patches without tumour count too."""
    probability = logits.sigmoid() * known
    return 1 - (2 * (probability * target).sum() + 1) / (probability.sum() + (target * known).sum() + 1)


def cross_entropy(logits: Tensor, target: Tensor, known: Tensor, weight: Tensor | float = 1) -> Tensor:
    each = binary_cross_entropy_with_logits(logits, target, reduction="none")
    return (each * weight * known).sum() / known.sum().clamp(min=1)


def focal(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    return cross_entropy(logits, target, known, (logits.sigmoid() - target).abs() ** _FOCUS)


_PARTS = {"dice": dice, "ce": cross_entropy, "focal": focal}


def named_loss(name: str, logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """The sum of the parts of a name such as "focal+dice"."""
    first, *rest = (_PARTS[part](logits, target, known) for part in name.split("+"))
    return sum(rest, first)
