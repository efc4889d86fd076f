"""Training losses."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits


def dice_and_cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """Dice is pooled over the batch, so that patches without tumour count too."""
    probability = logits.sigmoid()
    dice = (2 * (probability * target).sum() + 1) / (probability.sum() + target.sum() + 1)
    return 1 - dice + binary_cross_entropy_with_logits(logits, target)
