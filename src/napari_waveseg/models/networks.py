"""The networks, in torch. Never import this in the viewer's process: with Mesa loaded, it crashes."""

import segmentation_models_pytorch as smp
import torch
from segmentation_models_pytorch.base.modules import Conv2dReLU
from segmentation_models_pytorch.decoders.unetplusplus.decoder import UnetPlusPlusDecoder
from torch import Tensor, nn

from napari_waveseg.models.recipe import Recipe

_SKIP_CHANNELS = (32, 48, 64)
_DECODER_CHANNELS = (48, 32, 16)


class CompactUnetPlusPlus(nn.Module):
    """smp's U-Net++ on the encoder's three deepest features, giving logits at a quarter of the input."""

    def __init__(self, encoder: str, pretrained: bool) -> None:
        super().__init__()
        weights = (True if encoder.startswith("tu-") else "imagenet") if pretrained else None
        self.encoder = smp.encoders.get_encoder(encoder, in_channels=1, weights=weights)
        # Narrowing the features first halves the whole network's cost.
        self.narrow = nn.ModuleList(
            Conv2dReLU(wide, narrow, kernel_size=1)
            for wide, narrow in zip(self.encoder.out_channels[-3:], _SKIP_CHANNELS, strict=True)
        )
        self.decoder = UnetPlusPlusDecoder((1, *_SKIP_CHANNELS), _DECODER_CHANNELS, n_blocks=3)
        self.head = nn.Conv2d(_DECODER_CHANNELS[-1], 1, kernel_size=1)

    def forward(self, band: Tensor) -> Tensor:
        features = [
            narrow(feature) for narrow, feature in zip(self.narrow, self.encoder(band)[-3:], strict=True)
        ]
        return self.head(self.decoder([band, *features]))


class Ensemble(nn.Module):
    """Takes (batch, member, y, x) bands to each member's tumour probability."""

    def __init__(self, recipe: Recipe, pretrained: bool = False) -> None:
        super().__init__()
        self.members = nn.ModuleList(CompactUnetPlusPlus(recipe.encoder, pretrained) for _ in recipe.members)

    def forward(self, bands: Tensor) -> Tensor:
        logits = [member(bands[:, index : index + 1]) for index, member in enumerate(self.members)]
        return torch.cat(logits, dim=1).sigmoid()


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"
