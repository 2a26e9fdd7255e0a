"""What the neural networks share: writing an ONNX graph, converting it once, and running it."""

import hashlib
import io
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from libdescriptor.cache import cache_folder, write_whole
from libdescriptor.errors import UnavailableError
from libdescriptor.stored import Floats

for _package in ("huggingface_hub", "onnx", "onnxruntime", "safetensors"):  # a vehicle may lack them
    if not find_spec(_package):
        raise UnavailableError(
            f"this model needs the package {_package}; install it, or use the model `paper`"
        )

RUNTIME_OPERATORS = "com.microsoft"  # the domain of onnxruntime's own fused operators


class Graph:
    """A graph with one float input, named "input". Values are known by the names that `add` returns.

    Protobuf messages that are laid end to end read as one, so each piece goes straight into the file. That
    takes a third of the memory of building the whole model first.
    """

    def __init__(self, *input_shape: int | str) -> None:
        from onnx import TensorProto, helper  # only here: running a converted network does not need it

        domains = [helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME_OPERATORS, 1)]
        source = helper.make_tensor_value_info("input", TensorProto.FLOAT, input_shape)
        graph = helper.make_graph([], "network", [source], [])
        self._file, self._numbers = io.BytesIO(), count()
        self._file.write(helper.make_model(graph, opset_imports=domains, ir_version=8).SerializeToString())

    def add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Append an operator and name its output. An array among its inputs becomes a constant."""
        from onnx import helper

        names = [it if isinstance(it, str) else self._constant(it) for it in inputs]
        output = f"{operator}{next(self._numbers)}"
        self._extend(node=[helper.make_node(operator, names, [output], **attributes)])
        return output

    def finish(self, output: str) -> bytes:
        """The ONNX file of the graph that computes `output`."""
        from onnx import TensorProto, helper

        self._extend(output=[helper.make_tensor_value_info(output, TensorProto.FLOAT, None)])
        return self._file.getvalue()

    def _constant(self, array: NDArray[Any]) -> str:
        from onnx import numpy_helper

        name = f"constant{next(self._numbers)}"
        self._extend(initializer=[numpy_helper.from_array(array, name)])
        return name

    def _extend(self, **fields: Any) -> None:
        from onnx import GraphProto, ModelProto

        self._file.write(ModelProto(graph=GraphProto(**fields)).SerializeToString())


class Network:
    """Many threads may call it at once. Each call runs on its caller's thread alone."""

    def __init__(self, model: bytes | Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # callers work on a frame per core, and a pool would spin between
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(self._session.run(None, {"input": values})[0])


_loaded: dict[str, Network] = {}
_loading = Lock()


def converted(weights_sha256: str, convert: Callable[[], bytes]) -> Network:
    """The network that `convert` makes of some weights: once a process, and kept in the cache folder.

    `convert` runs again only if its source file changes or the kept file is damaged. Its errors pass through.
    """
    with _loading:
        if weights_sha256 not in _loaded:
            _loaded[weights_sha256] = Network(_kept_model(weights_sha256, convert))
        return _loaded[weights_sha256]


def _kept_model(weights_sha256: str, convert: Callable[[], bytes]) -> bytes | Path:
    """A path where the disk allows, since onnxruntime holds on to a model that it is given as bytes."""
    sources = b"".join(Path(file).read_bytes() for file in (__file__, convert.__code__.co_filename))
    key = hashlib.sha256(weights_sha256.encode() + sources).hexdigest()[:16]
    folder = cache_folder() / "networks"
    for path in folder.glob(f"{key}-*.onnx"):
        with suppress(OSError), path.open("rb") as file:
            if path.stem == f"{key}-{hashlib.file_digest(file, 'sha256').hexdigest()}":
                return path
    model = convert()
    path = folder / f"{key}-{hashlib.sha256(model).hexdigest()}.onnx"
    try:
        write_whole(path, model)
    except OSError:  # a full or read-only disk costs a conversion at each start, no more
        return model
    return path
