"""What people would write without artstream, for the benchmarks to measure against."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

from extractors.spec import DEFAULT_NAME
from extractors.weights import hub_settings


class _Pictures(torch.utils.data.Dataset):
    def __init__(self, images: Sequence[Image.Image | Path], model: torch.nn.Module) -> None:
        config = timm.data.resolve_model_data_config(model) | {"input_size": (3, 224, 224)}
        self.images, self.transform = images, timm.data.create_transform(**config)

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> torch.Tensor:
        image = self.images[index]
        return self.transform((Image.open(image) if isinstance(image, Path) else image).convert("RGB"))


def plain_model() -> torch.nn.Module:
    with hub_settings():
        return timm.create_model(DEFAULT_NAME, pretrained=True, num_classes=0, img_size=224).eval()


def plain_embed(
    images: Sequence[Image.Image | Path], model: torch.nn.Module | None = None, workers: int = 0
) -> np.ndarray:
    """The usual timm loop: the default weights at 224 px, in float32, behind a DataLoader."""
    model = model or plain_model()
    loader = torch.utils.data.DataLoader(_Pictures(images, model), batch_size=16, num_workers=workers)
    with torch.inference_mode():
        return torch.cat([model(batch) for batch in loader]).numpy()
