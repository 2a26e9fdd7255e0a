"""Writes the networks' reference outputs with their own libraries. It needs torch, timm and transformers."""

from pathlib import Path

import numpy as np
from PIL import Image

FOLDER = Path(__file__).parent
PHOTOS = ("camera", "coffee", "rocket")
SENTENCES = (
    "a cup of coffee",
    "A rocket, on its  launch-pad!",
    "a man with a camera in Zürich",
    "road " * 80,
)


def square(photo):
    """224x224 RGB pixels, mirrored and cropped, so that no resampler stands between the two sides."""
    pixels = np.asarray(Image.open(FOLDER / f"{photo}.png").convert("RGB"))
    return np.pad(pixels, ((0, 224), (0, 224), (0, 0)), "symmetric")[:224, :224].copy()


def mobilenet():
    import timm
    import torch

    network = timm.create_model("mobilenetv4_conv_small.e2400_r224_in1k", pretrained=True).eval()
    mean, deviation = (torch.tensor(network.pretrained_cfg[name]) for name in ("mean", "std"))
    images = (torch.from_numpy(np.array([square(photo) for photo in PHOTOS])) / 255 - mean) / deviation
    means = network.forward_features(images.permute(0, 3, 1, 2)).mean(dim=(2, 3)).detach().numpy()
    np.savez_compressed(FOLDER / "mobilenet_timm.npz", **dict(zip(PHOTOS, means, strict=True)))


def siglip():
    import transformers

    name = "google/siglip-base-patch16-224"
    network = transformers.SiglipModel.from_pretrained(name).eval()
    inputs = transformers.SiglipProcessor.from_pretrained(name)(
        text=list(SENTENCES),
        images=[square(photo) for photo in PHOTOS],
        padding="max_length",
        truncation=True,
        return_tensors="pt",
    )
    result = network(**inputs)
    arrays = dict(zip(PHOTOS, result.image_embeds, strict=True))
    arrays["sentences"] = result.text_embeds * network.logit_scale.exp()
    np.savez_compressed(
        FOLDER / "siglip_transformers.npz", **{k: v.detach().numpy() for k, v in arrays.items()}
    )


if __name__ == "__main__":
    mobilenet()
    siglip()
