"""Every weight format, by the name that a case gives it."""

from collections import ChainMap
from types import MappingProxyType

from ..dtypes import FLOATS
from .format import FloatFormat, WeightFormat
from .gguf import GGUF_FORMATS
from .grouped import GroupedFormat

_OWN = {
    each.name: each
    for each in (*map(FloatFormat, FLOATS), *GGUF_FORMATS, *map(GroupedFormat, (2, 4, 8)))
}
BUILT_IN_FORMATS = MappingProxyType(_OWN)
# An op reads its own keys, with no registry at hand. So the loader of plugins adds theirs here.
PLUGIN_FORMATS: dict[str, WeightFormat] = {}
FORMATS = MappingProxyType(ChainMap(PLUGIN_FORMATS, _OWN))
