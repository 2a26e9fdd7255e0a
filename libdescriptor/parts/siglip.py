"""SigLIP (Zhai et al.): two transformers that embed images and sentences in one space."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from libdescriptor.frames import Image
from libdescriptor.networks import RUNTIME_OPERATORS, Graph, Network, converted
from libdescriptor.stored import Floats
from libdescriptor.weights import find_weights, read_tensor

SIDE = 224

_WIDTH, _LAYERS, _HEADS, _PATCH = 768, 12, 12, 16
_NORM_EPSILON = 1e-6
_SENTENCE_TOKENS, _END_TOKEN = 64, 1
_TOKENISER = "spiece.model"
_TOKENISER_SHA256 = "1e5036bed065526c3c212dfbe288752391797c4bb1a284aa18c9a0b23fcaf8ec"
# Weights use 7 of their 8 bits. On x86 without VNNI, pairs of products are summed in 16 bits, which full
# weights overflow: the embedding's cosine with the original then falls from 0.99 to 0.93.
_LARGEST_WEIGHT = 63


@dataclass(frozen=True)
class Siglip:
    """An image's embedding, of unit length, from the image tower in int8."""

    repository: str = "google/siglip-base-patch16-224"
    sha256: str = "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"
    size = _WIDTH

    def __post_init__(self) -> None:
        _ = self._network  # missing weights are reported once, and not as the fault of each image

    def __call__(self, rgb: Image) -> Floats:
        planes = rgb.transpose(2, 0, 1).astype(np.float32, order="C") / 127.5 - 1
        return _unit(self._network(planes[None]).ravel())

    def sentences(self, texts: Sequence[str]) -> Floats:
        """(texts, size). The product of a row with an image's embedding is the logit that it describes it."""
        weights = self._weights()
        tokens = self._tokens(texts)
        words = read_tensor(weights, "text_model.embeddings.token_embedding.weight")[tokens]
        network = Network(text_tower(weights))
        scale = np.exp(read_tensor(weights, "logit_scale"))
        return np.array([scale * _unit(network(sentence[None])[0, -1]) for sentence in words], np.float32)

    def _tokens(self, texts: Sequence[str]) -> list[list[int]]:
        """As the network was trained: in lower case, with no punctuation, and padded with end tokens."""
        from sentencepiece import SentencePieceProcessor

        model = find_weights(self.repository, _TOKENISER_SHA256, _TOKENISER).read_bytes()
        plain = [text.lower().translate(str.maketrans("", "", string.punctuation)) for text in texts]
        pieces = (
            it[: _SENTENCE_TOKENS - 1] for it in SentencePieceProcessor(model_proto=model).encode(plain)
        )
        return [it + [_END_TOKEN] * (_SENTENCE_TOKENS - len(it)) for it in pieces]

    def _weights(self) -> Path:
        return find_weights(self.repository, self.sha256)

    @cached_property
    def _network(self) -> Network:
        return converted(self.sha256, lambda: image_tower(self._weights()))


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / np.linalg.norm(vector), np.float32)


def image_tower(weights: Path, *, int8: bool = True) -> bytes:
    """An ONNX file: (1, 3, SIDE, SIDE) pixels from -1 to 1, to (1, 1, width)."""
    tower = _Tower(weights, "vision_model", Graph(1, 3, SIDE, SIDE), int8)
    add = tower.graph.add
    # This stays in floats: it is a hundredth of the work, and rounding it would double the error.
    patches = add("Conv", "input", *tower.layer("embeddings.patch_embedding"), strides=[_PATCH] * 2)
    tokens = add("Transpose", add("Reshape", patches, np.array([1, _WIDTH, -1], np.int64)), perm=[0, 2, 1])
    tokens = tower.norm(tower.encoder(tokens), "post_layernorm")

    # The head pools the tokens by attending to them with one learned query.
    packed = (np.split(tower.tensor(f"head.attention.in_proj_{it}"), 3) for it in ("weight", "bias"))
    (to_query, query_bias), *to_keys_and_values = zip(*packed, strict=True)
    query = (tower.tensor("head.probe").astype(np.float64) @ to_query.T + query_bias).astype(np.float32)
    pooled = tower.attention("head.attention", query, *tower.linear(tokens, *to_keys_and_values))
    return tower.graph.finish(tower.perceptron(pooled, "head.layernorm", "head.mlp"))


def text_tower(weights: Path) -> bytes:
    """An ONNX file: (1, tokens, width) word vectors to as many embeddings. The last is the sentence's."""
    tower = _Tower(weights, "text_model", Graph(1, _SENTENCE_TOKENS, _WIDTH), int8=False)
    tokens = tower.norm(tower.encoder("input"), "final_layer_norm")
    return tower.graph.finish(*tower.linear(tokens, tower.layer("head")))


@dataclass(frozen=True)
class _Tower:
    """The layers of one transformer. Each method adds operators to `graph` and names their output."""

    weights: Path
    prefix: str
    graph: Graph
    int8: bool

    def tensor(self, name: str) -> Floats:
        return read_tensor(self.weights, f"{self.prefix}.{name}")

    def layer(self, name: str) -> tuple[Floats, Floats]:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")

    def encoder(self, tokens: str) -> str:
        flow = self.graph.add("Add", tokens, self.tensor("embeddings.position_embedding.weight"))
        for name in (f"encoder.layers.{number}" for number in range(_LAYERS)):
            layers = (self.layer(f"{name}.self_attn.{role}_proj") for role in "qkv")
            projections = self.linear(self.norm(flow, f"{name}.layer_norm1"), *layers)
            flow = self.graph.add("Add", flow, self.attention(f"{name}.self_attn", *projections))
            flow = self.perceptron(flow, f"{name}.layer_norm2", f"{name}.mlp")
        return flow

    def attention(self, name: str, *queries_keys_values: str | Floats) -> str:
        mixed = self.graph.add(
            "MultiHeadAttention", *queries_keys_values, num_heads=_HEADS, domain=RUNTIME_OPERATORS
        )
        return self.linear(mixed, self.layer(f"{name}.out_proj"))[0]

    def perceptron(self, source: str, norm: str, name: str) -> str:
        """`source` plus two layers on its normalised value."""
        (hidden,) = self.linear(self.norm(source, norm), self.layer(f"{name}.fc1"))
        active = self.graph.add("FastGelu", hidden, domain=RUNTIME_OPERATORS)
        return self.graph.add("Add", source, *self.linear(active, self.layer(f"{name}.fc2")))

    def norm(self, source: str, name: str) -> str:
        return self.graph.add("LayerNormalization", source, *self.layer(name), epsilon=_NORM_EPSILON)

    def linear(self, source: str, *layers: tuple[Floats, Floats]) -> list[str]:
        """`source @ weight.T + bias` for each layer."""
        add = self.graph.add
        if not self.int8:
            return [add("Add", add("MatMul", source, weight.T), bias) for weight, bias in layers]
        # The runtime rounds all tokens on one scale, and a few tokens are far larger than the rest. So each
        # is divided by its own peak before the product, and multiplied by it after.
        peaks = add("ReduceMax", add("Abs", source), axes=[-1])
        levelled, outputs = add("Div", source, peaks), []
        for weight, bias in layers:
            steps = np.abs(weight).max(axis=1) / np.float32(_LARGEST_WEIGHT)
            rounded = np.rint(weight.T / steps).astype(np.int8)
            product = add("DynamicQuantizeMatMul", levelled, rounded, steps, domain=RUNTIME_OPERATORS)
            outputs.append(add("Add", add("Mul", product, peaks), bias))
        return outputs
