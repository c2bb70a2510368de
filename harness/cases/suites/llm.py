"""Well-known language models, read from the headers that their GGUF files would have."""

from collections.abc import Mapping
from typing import NamedTuple

from ..importers import lengths
from ..importers.gguf_header import Header, Setting, Weights
from ..importers.gguf_model import Pass
from ..importers.network import Network

# Short, so that a CPU gets through it.
_PROMPT = 16
_POST_NORMS, _HEAD_NORMS = ("post_attention_norm", "post_ffw_norm"), ("attn_q_norm", "attn_k_norm")


class _Model(NamedTuple):
    title: str
    architecture: str
    blocks: int
    width: int
    # Those of queries and of keys, and their size.
    heads: tuple[int, int, int]
    hidden: int
    # Of most matrices, and of attn_v and ffn_down, to which quantisers give more bits.
    formats: tuple[str, str]
    base: float
    epsilon: float = 1e-6
    # Beside those that every block has.
    norms: tuple[str, ...] = ()
    has_biases: bool = False
    has_rope_factors: bool = False
    window: int = 0
    # All of them, and those that a token uses.
    experts: tuple[int, int] | tuple[()] = ()
    # Without it, only the blocks are read: most vocabularies take a CPU minutes each.
    vocabulary: int = 0

    def header(self) -> Header:
        heads, groups, size = self.heads
        own: dict[str, Setting] = {
            "block_count": self.blocks,
            "embedding_length": self.width,
            "attention.head_count": heads,
            "attention.head_count_kv": groups,
            "attention.key_length": size,
            "attention.value_length": size,
            "attention.layer_norm_rms_epsilon": self.epsilon,
            "attention.sliding_window": self.window,
            "rope.freq_base": self.base,
            "expert_used_count": self.experts[1] if self.experts else 0,
        }
        settings = {f"{self.architecture}.{name}": value for name, value in own.items()}
        block = self._block()
        tensors = {f"blk.{n}.{name}": block[name] for n in range(self.blocks) for name in block}
        if self.has_rope_factors:
            tensors["rope_freqs.weight"] = Weights((size // 2,), "f32")
        if self.vocabulary:
            tensors["token_embd.weight"] = Weights((self.vocabulary, self.width), self.formats[1])
            tensors["output_norm.weight"] = Weights((self.width,), "f32")
        return Header(settings | {"general.architecture": self.architecture}, tensors, [])

    def _block(self) -> dict[str, Weights]:
        (heads, groups, size), width, (usual, finer) = self.heads, self.width, self.formats
        stack, suffix = self.experts[:1], "_exps" if self.experts else ""
        weights = {
            "attn_q": Weights((heads * size, width), usual),
            "attn_k": Weights((groups * size, width), usual),
            "attn_v": Weights((groups * size, width), finer),
            "attn_output": Weights((width, heads * size), usual),
            f"ffn_gate{suffix}": Weights((*stack, self.hidden, width), usual),
            f"ffn_up{suffix}": Weights((*stack, self.hidden, width), usual),
            f"ffn_down{suffix}": Weights((*stack, width, self.hidden), finer),
        }
        if self.experts:
            weights["ffn_gate_inp"] = Weights((*stack, width), "f32")
        for norm in ("attn_norm", "ffn_norm", *self.norms):
            weights[norm] = Weights((size if norm in _HEAD_NORMS else width,), "f32")
        tensors = {f"{name}.weight": each for name, each in weights.items()}
        for name in ("attn_q", "attn_k", "attn_v") if self.has_biases else ():
            tensors[f"{name}.bias"] = Weights(weights[name].shape[:1], "f32")
        return tensors


# fmt: off
MODELS = (
    _Model("SmolLM2 135M", "llama", 30, 576, (9, 3, 64), 1536, ("q5_0", "q8_0"), 1e5, 1e-5,
           vocabulary=49152),
    _Model("Llama 3.2 1B", "llama", 16, 2048, (32, 8, 64), 8192, ("q4_k", "q6_k"), 5e5, 1e-5,
           has_rope_factors=True),
    _Model("Qwen2.5 0.5B", "qwen2", 24, 896, (14, 2, 64), 4864, ("f16", "f16"), 1e6,
           has_biases=True),
    _Model("Qwen3 30B-A3B", "qwen3moe", 48, 2048, (32, 4, 128), 768, ("q4_k", "q4_k"), 1e6,
           norms=_HEAD_NORMS, experts=(128, 8)),
    _Model("Gemma 2 2B", "gemma2", 26, 2304, (8, 4, 256), 9216, ("iq4_nl", "q5_k"), 1e4,
           norms=_POST_NORMS, window=4096),
    _Model("Gemma 3 1B", "gemma3", 26, 1152, (4, 1, 256), 6912, ("q4_0", "q4_0"), 1e6,
           norms=(*_POST_NORMS, *_HEAD_NORMS), window=512),
)
# fmt: on


def llm_networks(batch: int | None, dims: Mapping[str, int]) -> list[Network]:
    networks = []
    for model in MODELS:
        header = model.header()
        for phase in lengths.phases(dims, _PROMPT):
            through = Pass(header, batch or 1, phase)
            network = through.whole() if model.vocabulary else through.blocks()
            network.part = f"{model.title}, {network.part}"
            networks.append(network)
    return networks


def llm() -> list[str]:
    layers = (layer for network in llm_networks(None, {}) for layer in network.layers)
    return list(dict.fromkeys(layer.op.id for layer in layers))
