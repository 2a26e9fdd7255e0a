"""MobileNetV4-Conv-Small without its head, built from timm's weights and run by onnxruntime."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from libdescriptor.frames import Image
from libdescriptor.networks import Graph, Network, converted
from libdescriptor.stored import Floats
from libdescriptor.weights import find_weights

_CHANNELS = 960
_STAGE_BLOCKS = (2, 2, 6, 6, 1)
_BATCH_NORM_EPSILON = 1e-5
_IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1)
_IMAGENET_DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1)


@dataclass(frozen=True)
class MobileNet:
    """The last layer's mean activations, scaled to sum to 1 and square-rooted (the Hellinger map)."""

    repository: str = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
    sha256: str = "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4"

    def __post_init__(self) -> None:
        _ = self._network  # missing weights are reported once, and not as the fault of each image

    @property
    def size(self) -> int:
        return _CHANNELS

    def __call__(self, rgb: Image) -> Floats:
        means = self.activations(rgb)
        return np.asarray(np.sqrt(means / np.maximum(means.sum(), 1e-6)))

    def activations(self, rgb: Image) -> Floats:
        planes = (rgb.transpose(2, 0, 1).astype(np.float32, order="C") - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
        return self._network(planes[None]).ravel()

    @cached_property
    def _network(self) -> Network:
        return converted(self.sha256, lambda: _Layers(find_weights(self.repository, self.sha256)).model())


class _Layers:
    """Each method adds operators and returns the name of their output."""

    def __init__(self, weights: Path) -> None:
        from safetensors.numpy import load_file

        self._weights = load_file(weights)
        self._graph = Graph(1, 3, "height", "width")

    def model(self) -> bytes:
        flow = self._convolution("input", "conv_stem", "bn1", stride=2)
        for stage, blocks in enumerate(_STAGE_BLOCKS):
            for block in range(blocks):
                halves = block == 0 and stage < len(_STAGE_BLOCKS) - 1
                flow = self._block(flow, f"blocks.{stage}.{block}", stride=2 if halves else 1)
        return self._graph.finish(self._graph.add("GlobalAveragePool", flow))

    def _block(self, source: str, name: str, stride: int) -> str:
        """A plain convolution, or an inverted bottleneck with the depthwise steps that it has weights for."""
        if f"{name}.conv.weight" in self._weights:
            return self._convolution(source, f"{name}.conv", f"{name}.bn1", stride)
        flow = source
        steps = (("dw_start", 1, False), ("pw_exp", 1, True), ("dw_mid", stride, True), ("pw_proj", 1, False))
        for step, step_stride, relu in steps:
            if f"{name}.{step}.conv.weight" in self._weights:
                flow = self._convolution(flow, f"{name}.{step}.conv", f"{name}.{step}.bn", step_stride, relu)
        return self._graph.add("Add", flow, source) if stride == 1 else flow

    def _convolution(self, source: str, name: str, norm: str, stride: int, relu: bool = True) -> str:
        """The convolution `name`, with the batch normalisation `norm` folded into its weights."""
        kernel = self._weights[f"{name}.weight"]
        gain, bias, mean, variance = (
            self._weights[f"{norm}.{what}"] for what in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / np.sqrt(variance + _BATCH_NORM_EPSILON)
        folded = kernel * gain[:, None, None, None], bias - mean * gain
        groups = len(kernel) if kernel.shape[1] == 1 else 1
        padding = [kernel.shape[2] // 2] * 4
        flow = self._graph.add("Conv", source, *folded, strides=[stride] * 2, pads=padding, group=groups)
        return self._graph.add("Relu", flow) if relu else flow
