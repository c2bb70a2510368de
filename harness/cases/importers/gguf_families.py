"""What a GGUF file leaves to the name of its architecture, and the settings that it does give.

The facts are those of llama.cpp, by which these files are defined.
"""

from math import isfinite, log
from typing import NamedTuple

from ....reference.errors import InputError, quoted
from .gguf_header import Header


class Family(NamedTuple):
    pairs: str = "halves"
    gate: str = "silu"
    # Whether embeddings are multiplied by the root of their width.
    scales_embeddings: bool = False
    # Whether the weights of the chosen experts are made to add up to 1.
    normalises_experts: bool = True
    # Of this many blocks, all but the last have a sliding window.
    window_period: int = 0
    # These stand where the file gives none.
    window: int = 0
    attention_cap: float = 0
    output_cap: float = 0
    # Blocks with a window rotate by this base, unscaled, and not as the others do.
    window_base: float = 0
    # The model with this many blocks scales its scores by width / heads, not by the head's size.
    blocks_of_27b: int = 0


_GEMMA = Family(gate="gelu_tanh", scales_embeddings=True)
FAMILIES = {
    "llama": Family(pairs="neighbours"),
    **dict.fromkeys(("qwen", "qwen2", "qwen3", "qwen3moe"), Family()),
    "qwen2moe": Family(normalises_experts=False),
    "gemma": _GEMMA,
    "gemma2": _GEMMA._replace(
        window_period=2, window=4096, attention_cap=50, output_cap=30, blocks_of_27b=46
    ),
    "gemma3": _GEMMA._replace(window_period=6, window_base=10000, blocks_of_27b=62),
}


class Settings:
    """Those under the architecture's name. Each raises InputError if it is missing or absurd."""

    def __init__(self, header: Header) -> None:
        if not isinstance(architecture := header.settings.get("general.architecture"), str):
            raise InputError("it names no architecture, so it is no model")
        self._settings, self.architecture = header.settings, architecture
        self.family = FAMILIES.get(architecture, Family())

    def _raw(self, name: str) -> object:
        return self._settings.get(f"{self.architecture}.{name}")

    def _refusal(self, name: str) -> InputError:
        key, value = quoted(f"{self.architecture}.{name}"), self._raw(name)
        if value is None:
            return InputError(f"it lacks the setting {key}")
        return InputError(f"its setting {key} cannot be {quoted(str(value))}")

    def count(self, name: str, otherwise: int | None = None, block: int = 0) -> int:
        """It may be given for each block. 0 is as good as none."""
        value = self._raw(name)
        if isinstance(value, list) and block < len(value):
            value = value[block]
        if not value and otherwise is not None:
            return otherwise
        if not isinstance(value, int) or value < 1:
            raise self._refusal(name)
        return int(value)

    def real(self, name: str, otherwise: float | None = None) -> float:
        value = otherwise if self._raw(name) is None else self._raw(name)
        if not isinstance(value, int | float) or not isfinite(value) or value < 0:
            raise self._refusal(name)
        return float(value)

    @property
    def is_causal(self) -> bool:
        return self._raw("attention.causal") is not False

    def window(self, block: int) -> int:
        """0 for a block that sees every key."""
        if not self.family.window_period:
            return 0
        name = "attention.sliding_window_pattern"
        if isinstance(self._raw(name), list):
            slides = bool(self.count(name, 0, block))
        else:
            period = self.count(name, self.family.window_period)
            slides = self._raw(name) == 0 or (block + 1) % period != 0
        return self.count("attention.sliding_window", self.family.window) if slides else 0

    def rotation(self, block: int, *, has_factors: bool) -> dict[str, object]:
        """The keys of `rope` that give the angles."""
        base, kind = self.real("rope.freq_base", 10000), self._raw("rope.scaling.type")
        stretch = self.real("rope.scaling.factor", self.real("rope.scale_linear", 0)) or 1
        if self.window(block):
            base = self.real("rope.freq_base_swa", self.family.window_base or base)
        if kind == "none" or (self.window(block) and self.family.window_base):
            stretch = 1
        magnitude = self.real("rope.scaling.attn_factor", 1)
        if kind == "yarn" and stretch != 1:
            # YaRN stretches each pair's period by a factor of its own.
            has_factors, magnitude = True, magnitude * (1 + 0.1 * log(max(stretch, 1)))
            stretch = 1
        keys = {"base": base, "frequency_scale": 1 / stretch, "factors": has_factors}
        return {"angles": "base", "pairs": self.family.pairs, **keys, "magnitude": magnitude}
