from ....reference.tensors.dtypes import DType


def bits_of(dtype: DType) -> str:
    """The type in which its values move unchanged."""
    return {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}[dtype.itemsize]
