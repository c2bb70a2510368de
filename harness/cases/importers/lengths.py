"""The two ways in which a language model runs, from `--dim prompt=N` and `--dim context=N`."""

from collections.abc import Mapping
from typing import NamedTuple

from ....reference.errors import InputError
from ...common.text import counted

NAMES = ("prompt", "context")
USUAL_PROMPT, USUAL_CONTEXT = 128, 1024


class Phase(NamedTuple):
    title: str
    # The new tokens, and all those that they attend to.
    tokens: int
    keys: int
    # The length that the cache is made for.
    context: int


def phases(
    dims: Mapping[str, int], prompt: int = USUAL_PROMPT, context: int = USUAL_CONTEXT
) -> list[Phase]:
    """A prompt into an empty cache, and the token that fills it. A length of 0 leaves one out."""
    context = dims.get("context", max(context, dims.get("prompt", 0)))
    prompt = dims.get("prompt", min(prompt, context or prompt))
    if not prompt and not context:
        raise InputError("prompt=0 and context=0 leave nothing to run; raise one of them")
    if prompt > context > 0:
        raise InputError(f"a prompt of {prompt} does not fit a context of {context}; change one")
    both = (
        Phase(f"prompt of {counted(prompt, 'token')}", prompt, prompt, context or prompt),
        Phase(f"decoding in a context of {context}", 1, context, context),
    )
    return [phase for phase in both if phase.keys]
