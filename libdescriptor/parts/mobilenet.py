"""MobileNetV4-Conv-Small without its head, built from timm's weights and run by onnxruntime."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from libdescriptor.errors import UnavailableError
from libdescriptor.frames import Image
from libdescriptor.stored import Arrays, Floats
from libdescriptor.weights import read_weights

try:
    import onnxruntime
    import safetensors.numpy
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise UnavailableError(
        f"the mobilenet descriptor needs {error.name}; install whichroad[mobilenet]"
    ) from None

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
        _session(self.repository, self.sha256)  # missing weights should stop a service as it starts

    @property
    def size(self) -> int:
        return _CHANNELS

    def __call__(self, rgb: Image) -> Floats:
        means = self.activations(rgb)
        return np.asarray(np.sqrt(means / np.maximum(means.sum(), 1e-6)))

    def activations(self, rgb: Image) -> Floats:
        planes = (rgb.transpose(2, 0, 1).astype(np.float32, order="C") - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
        (means,) = _session(self.repository, self.sha256).run(None, {"image": planes[None]})
        return np.asarray(means).ravel()


@cache
def _session(repository: str, sha256: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # services scale by process, and threads would spin between frames
    model = _Graph(safetensors.numpy.load(read_weights(repository, sha256))).model()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class _Graph:
    """Each method adds operators and returns the name of their output."""

    def __init__(self, weights: Arrays) -> None:
        self._weights = weights
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def model(self) -> bytes:
        flow = self._convolution("image", "conv_stem", "bn1", stride=2)
        for stage, blocks in enumerate(_STAGE_BLOCKS):
            for block in range(blocks):
                halves = block == 0 and stage < len(_STAGE_BLOCKS) - 1
                flow = self._block(flow, f"blocks.{stage}.{block}", stride=2 if halves else 1)
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, "height", "width"])
        means = helper.make_tensor_value_info(self._add("GlobalAveragePool", flow), TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "mobilenet", [image], [means], self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())

    def _block(self, source: str, name: str, stride: int) -> str:
        """A plain convolution, or an inverted bottleneck with the depthwise steps that it has weights for."""
        if f"{name}.conv.weight" in self._weights:
            return self._convolution(source, f"{name}.conv", f"{name}.bn1", stride)
        flow = source
        steps = (("dw_start", 1, False), ("pw_exp", 1, True), ("dw_mid", stride, True), ("pw_proj", 1, False))
        for step, step_stride, relu in steps:
            if f"{name}.{step}.conv.weight" in self._weights:
                flow = self._convolution(flow, f"{name}.{step}.conv", f"{name}.{step}.bn", step_stride, relu)
        return self._add("Add", flow, source) if stride == 1 else flow

    def _convolution(self, source: str, name: str, norm: str, stride: int, relu: bool = True) -> str:
        """The convolution `name`, with the batch normalisation `norm` folded into its weights."""
        kernel = self._weights[f"{name}.weight"]
        gain, bias, mean, variance = (
            self._weights[f"{norm}.{what}"] for what in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / np.sqrt(variance + _BATCH_NORM_EPSILON)
        self._constants.append(numpy_helper.from_array(kernel * gain[:, None, None, None], name))
        self._constants.append(numpy_helper.from_array(bias - mean * gain, norm))
        groups = len(kernel) if kernel.shape[1] == 1 else 1
        padding = [kernel.shape[2] // 2] * 4
        flow = self._add("Conv", source, name, norm, strides=[stride] * 2, pads=padding, group=groups)
        return self._add("Relu", flow) if relu else flow

    def _add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output
