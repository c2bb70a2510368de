"""What a weight format declares. Blocks run along a row, and no block spans two rows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ..dtypes import DType
from ..tensor import Array

# Some rows of each tensor that holds the weights, as matrices.
Stored: TypeAlias = Mapping[str, Array]


class Codes(NamedTuple):
    """Weights as scales * (codes - zeros) + offsets, with one scale for each group of codes.

    A format gives (blocks, codes in a block), and (blocks,) or (blocks, groups) for the others.
    """

    codes: Array
    scales: Array
    zeros: Array | float = 0
    offsets: Array | None = None

    def in_rows(self, rows: int) -> "Codes":
        """As (rows, groups, codes in a group), and (rows, groups) for the others."""
        scales = np.asarray(self.scales, np.float32).reshape(rows, -1)

        def by_group(values: Array | float) -> Array:
            given = np.asarray(values, np.float32)
            by_block = given.reshape(len(self.codes), -1) if given.ndim else given
            whole = (len(self.codes), scales.size // len(self.codes))
            return np.broadcast_to(by_block, whole).reshape(scales.shape)

        offsets = None if self.offsets is None else by_group(self.offsets)
        return Codes(self.codes.reshape(*scales.shape, -1), scales, by_group(self.zeros), offsets)

    def values(self, dtype: type[np.floating[Any]]) -> Array:
        """The matrix, of codes that are `in_rows`. Each step is rounded to that type."""
        values = self.codes.astype(dtype)
        if np.any(self.zeros):
            values -= np.asarray(self.zeros, dtype)[..., None]
        values *= self.scales.astype(dtype)[..., None]
        if self.offsets is not None:
            values += self.offsets.astype(dtype)[..., None]
        return values.reshape(len(values), -1)


def unpacked(packed: Array, bits: int, run: int) -> Array:
    """The fields of that many bits in each row of bytes, as a byte each.

    The lowest fields of `run` bytes come first, then their next fields, and so on. So with a run
    of 1 neighbours share a byte, and with 16 a byte's nibbles hold elements j and j + 16.
    """
    flat = np.ascontiguousarray(packed).view(np.uint8)
    planes = [(flat >> shift & (1 << bits) - 1).view(f"V{run}") for shift in range(0, 8, bits)]
    return np.stack(planes, axis=-1).view(np.uint8).reshape(len(packed), -1)


class WeightFormat(ABC):
    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def block(self) -> int:
        """The weights that are stored together."""

    def __str__(self) -> str:
        return self.name

    def row_length(self, terms: int) -> int:
        """The fewest weights, from that many on, that a row may have."""
        return terms

    @abstractmethod
    def row_tensors(self, terms: int) -> dict[str, tuple[int, DType]]:
        """The elements that one row has in each tensor, `weights` first."""

    @abstractmethod
    def codes(self, stored: Stored) -> Codes:
        """As `Codes.in_rows` gives them, with the padding of a last block."""

    @abstractmethod
    def stored_scales(self, stored: Stored) -> list[Array]:
        """Views of the floats that scale each block, as (rows, blocks, any).

        Every other byte of `weights` is valid whatever it holds.
        """

    def half_scales(self, stored: Stored) -> list[Array]:
        return [each for each in self.stored_scales(stored) if each.dtype == np.float16]

    def blank(self, rows: int) -> Stored:
        """That many rows of one block, in which every byte is zero."""
        tensors = self.row_tensors(self.block).items()
        return {name: np.zeros((rows, length), dtype.numpy) for name, (length, dtype) in tensors}


@dataclass(frozen=True)
class FloatFormat(WeightFormat):
    """Each weight is a block of its own: a scale, with the code 1."""

    dtype: DType

    @property
    def name(self) -> str:
        return str(self.dtype)

    @property
    def block(self) -> int:
        return 1

    def row_tensors(self, terms: int) -> dict[str, tuple[int, DType]]:
        return {"weights": (terms, self.dtype)}

    def codes(self, stored: Stored) -> Codes:
        scales = stored["weights"].astype(np.float32)
        return Codes(np.ones((*scales.shape, 1), np.int8), scales)

    def stored_scales(self, stored: Stored) -> list[Array]:
        return [stored["weights"][..., None]]


@dataclass(frozen=True)
class BlockFormat(WeightFormat):
    """Blocks of bytes that hold their own scales, one after another, as in a GGUF file."""

    name: ClassVar[str] = ""
    block: ClassVar[int] = 32
    # A block, as NumPy describes a structure. Its floats are scales, and its integers any bits.
    fields: ClassVar[Any] = ()
    # A plugin's OpenCL header, from the folder of its module.
    decoder: ClassVar[str | None] = None

    @abstractmethod
    def decode(self, blocks: Array) -> Codes:
        """Of a vector of structures with those `fields`."""

    @property
    def structure(self) -> np.dtype[Any]:
        return np.dtype(self.fields)  # type: ignore[no-any-return]

    def row_length(self, terms: int) -> int:
        return terms + -terms % self.block

    def row_tensors(self, terms: int) -> dict[str, tuple[int, DType]]:
        return {"weights": (terms // self.block * self.structure.itemsize, DType.U8)}

    def codes(self, stored: Stored) -> Codes:
        blocks = stored["weights"].view(self.structure)
        return self.decode(blocks.ravel()).in_rows(len(blocks))

    def stored_scales(self, stored: Stored) -> list[Array]:
        blocks = stored["weights"].view(self.structure)
        fields = (blocks[name] for name in blocks.dtype.names or ())
        return [np.atleast_3d(each) for each in fields if each.dtype.kind not in "iu"]
