"""U-Net++, at full size and compact."""

import logging
from typing import Any

import segmentation_models_pytorch as smp
from segmentation_models_pytorch.base.modules import Conv2dReLU
from segmentation_models_pytorch.decoders.unetplusplus.decoder import UnetPlusPlusDecoder
from torch import Tensor, nn

from napari_waveseg.errors import SettingsError
from napari_waveseg.models.recipe import Member

_SKIP_CHANNELS = (32, 48, 64)
_DECODER_CHANNELS = (48, 32, 16)

# timm warns, for every encoder, that the ImageNet classifier's weights go unused.
logging.getLogger("timm").setLevel(logging.ERROR)


def make_encoder(member: Member, pretrained: bool) -> Any:
    weights = (True if member.encoder.startswith("tu-") else "imagenet") if pretrained else None
    try:
        return smp.encoders.get_encoder(member.encoder, 3 if member.input == "RGB" else 1, weights=weights)
    except (KeyError, RuntimeError) as error:
        raise SettingsError(
            f"segmentation-models-pytorch cannot make an encoder {member.encoder!r}."
        ) from error


class UnetPlusPlus(nn.Module):
    stride = 1

    def __init__(self, member: Member, pretrained: bool) -> None:
        super().__init__()
        self.encoder = make_encoder(member, pretrained)
        self.decoder = UnetPlusPlusDecoder(self.encoder.out_channels, (256, 128, 64, 32, 16))
        self.head = nn.Conv2d(16, 1, kernel_size=3, padding=1)

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.decoder(self.encoder(image)))


class CompactUnetPlusPlus(nn.Module):
    """smp's decoder on the encoder's three deepest features only."""

    stride = 4

    def __init__(self, member: Member, pretrained: bool) -> None:
        super().__init__()
        self.encoder = make_encoder(member, pretrained)
        # Narrowing the features first cuts the decoder's cost by more than half.
        self.narrow = nn.ModuleList(
            Conv2dReLU(wide, narrow, kernel_size=1)
            for wide, narrow in zip(self.encoder.out_channels[-3:], _SKIP_CHANNELS, strict=True)
        )
        self.decoder = UnetPlusPlusDecoder((1, *_SKIP_CHANNELS), _DECODER_CHANNELS, n_blocks=3)
        self.head = nn.Conv2d(_DECODER_CHANNELS[-1], 1, kernel_size=1)

    def forward(self, image: Tensor) -> Tensor:
        deepest = self.encoder(image)[-3:]
        features = [narrow(feature) for narrow, feature in zip(self.narrow, deepest, strict=True)]
        return self.head(self.decoder([image, *features]))
