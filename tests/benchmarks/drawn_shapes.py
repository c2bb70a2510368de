"""Layers of real models at sizes drawn by seed, so that no kernel can have been tuned for them."""

from random import Random

from model_families import DEPTHWISE, DIFFUSION, ENCODERS, GROUPED, LANGUAGE, SPEECH, VISION

from clverify.harness.api import parse_case

# Each case is verified before it is timed, which limits its size.
_MOST_FLOPS = 1.3e11
_MOST_ATTENTION_FLOPS = 3e10
_MOST_OUTPUTS = 17e6
_MOST_INPUTS = 72e6
_HALVES = ("f16", "bf16")
# With more rows, 4-bit weights are held against weights in bf16.
FEW_ROWS = 16


class Dice(Random):
    def size(self, least, most):
        """Even on a logarithmic scale. Half are powers of two, and the rest any number."""
        drawn = round(least * (most / least) ** self.random())
        return max(least, 1 << drawn.bit_length() - 1) if self.random() < 0.5 else drawn

    def language(self):
        return self.choice(list(LANGUAGE.values()))

    def encoder(self):
        return self.choice(list(ENCODERS.values()))

    def matrix(self, model):
        """The terms and the outputs of one of a block's products."""
        queries, caches = model.heads * model.head_size, model.cache_heads * model.head_size
        wide = (queries, queries + 2 * caches, model.hidden)
        return self.choice([*((model.width, n) for n in wide), (model.hidden, model.width)])

    def tokens(self):
        """A model, and the rows of a batch that is decoded, a prompt or an encoder's inputs."""
        if self.random() < 1 / 3:
            return (model := self.encoder()), self.size(1, 32) * model.count
        return self.language(), self.size(1, 128) if self.random() < 0.3 else self.size(256, 8192)

    def image(self, layers=VISION, most=64):
        layer = self.choice(layers)
        return self.size(1, most), max(8, layer.features), layer.size, layer.size


def _text(*shapes):
    return "+".join("x".join(map(str, shape)) for shape in shapes)


def _linear(least, most, keys=""):
    def draw(dice):
        terms, outputs = dice.matrix(dice.language())
        rows = dice.size(least, most)
        return f"fully_connected:input={rows}x{terms}:outputs={outputs}:bias=none{keys}"

    return draw


def _encoder_linear(dice):
    terms, outputs = dice.matrix(model := dice.encoder())
    return f"fully_connected:input={dice.size(1, 32) * model.count}x{terms}:outputs={outputs}"


def _logits(dice):
    model, rows = dice.language(), dice.size(1, 256)
    return f"fully_connected:input={rows}x{model.width}:outputs={model.count}:bias=none"


def _products_of_attention(dice, batch, heads, queries, keys, size):
    cache = (batch, heads, keys, size)
    if dice.random() < 0.5:
        return f"gemm:input={_text((batch, heads, queries, size), cache)}:transpose=b"
    return f"gemm:input={_text((batch, heads, queries, keys), cache)}"


def _batched_thin(dice):
    model = dice.language()
    sizes = model.cache_heads, model.heads // model.cache_heads, dice.size(256, 8192)
    return _products_of_attention(dice, dice.size(1, 32), *sizes, model.head_size)


def _batched(dice):
    model = dice.encoder()
    sizes = model.heads, model.count, model.count, model.head_size
    return _products_of_attention(dice, dice.size(1, 16), *sizes)


def _gradient(dice):
    terms, outputs = dice.matrix(dice.encoder())
    rows = dice.size(512, 8192)
    if dice.random() < 0.5:
        return f"gemm:input={rows}x{outputs}+{outputs}x{terms}"
    return f"gemm:input={rows}x{outputs}+{rows}x{terms}:transpose=a"


def _convolution(layers, most):
    def draw(dice):
        features, size, filters, window, stride, groups = dice.choice(layers)
        height, taps, edge = (1, "1x", "0x") if layers is SPEECH else (size, "", "")
        return (
            f"convolution:input={dice.size(1, most)}x{features}x{height}x{size}:filters={filters}"
            f":window={taps}{window}:stride={stride}:padding={edge}{window // 2}:groups={groups}"
            ":bias=none"
        )

    return draw


def _attention(model, batch, queries, keys):
    cache = (batch, model.cache_heads, keys, model.head_size)
    return f"attention:input={_text((batch, model.heads, queries, model.head_size), cache, cache)}"


def _causal_prompt(dice):
    length = dice.size(256, 4096)
    return _attention(dice.language(), dice.size(1, 4), length, length) + ":causal=first"


def _encoder_attention(dice):
    return _attention(model := dice.encoder(), dice.size(1, 32), model.count, model.count)


def _decoding(dice):
    return _attention(dice.language(), dice.size(1, 32), 1, dice.size(512, 32768))


def _four_bits(least, most):
    formats = ("q4_0", "q4_k", "int4:zero_points=packed", "int4:group=128:zero_points=float")

    def draw(dice):
        case, weights = _linear(least, most)(dice), dice.choice(formats)
        fits = parse_case(case).terms % 256 == 0
        return f"{case}:weights={weights if fits else 'q4_0'}"

    return draw


def _of_tokens(template):
    def draw(dice):
        model, rows = dice.tokens()
        return template.format(rows=rows, **model._asdict())

    return draw


def _of_language(template, least, most):
    return lambda dice: template.format(rows=dice.size(least, most), **dice.language()._asdict())


def _of_image(template, layers=VISION, most=64):
    return lambda dice: template.format(_text(dice.image(layers, most)))


def _masked_softmax(dice):
    model, batch = dice.encoder(), dice.size(1, 16)
    scores, mask = (batch, model.heads, model.count, model.count), (batch, 1, 1, model.count)
    return f"softmax:input={_text(scores)}:axis=x:scale=0.125:mask=added:mask_shape={_text(mask)}"


def _last_third(dice):
    model, rows = dice.tokens()
    shape, start, size = (rows, 3 * model.width), (0, 2 * model.width), (rows, model.width)
    return f"slice:input={_text(shape)}:start={_text(start)}:size={_text(size)}"


# Each way to draw a case, and how many are drawn in 16 bits and in f32.
_PRODUCTS = (
    (_linear(1, 16), 6, 2),
    (_linear(17, 256), 5, 2),
    (_linear(257, 4096), 5, 2),
    (_encoder_linear, 5, 2),
    (_logits, 1, 1),
    (_batched_thin, 4, 1),
    (_batched, 2, 1),
    (_gradient, 2, 1),
    (_convolution(VISION, 64), 5, 3),
    (_convolution(GROUPED, 64), 1, 1),
    (_convolution(DIFFUSION, 4), 3, 1),
    (_convolution(SPEECH, 16), 1, 1),
)
_MEMORY_BOUND = (
    _of_tokens("rms_norm:input={rows}x{width}"),
    _of_tokens("rms_norm:input={rows}x{width}:residual=yes"),
    _of_tokens("mvn:input={rows}x{width}:scale_shift=yes"),
    _of_tokens("glu:input={rows}x{hidden}+{rows}x{hidden}"),
    _of_tokens("activation:input={rows}x{hidden}:activation=gelu"),
    _of_tokens("eltwise:input={rows}x{width}+{rows}x{width}"),
    _of_tokens("rope:input=1x{heads}x{rows}x{head_size}:context=8192"),
    _of_tokens("permute:input=1x{rows}x{heads}x{head_size}:order=byfx"),
    _of_tokens("quantise:input={rows}x{width}:out_dtype=i8"),
    _of_tokens("dynamic_quantise:input={rows}x{width}"),
    _last_third,
    _masked_softmax,
    _of_language("softmax:input={rows}x{count}", 1, 256),
    _of_language("reduce:input={rows}x{count}:mode=argmax", 1, 256),
    _of_language("gather:input={count}x{width}:indices={rows}", 64, 8192),
    _of_image("mvn:input={}:groups=32:scale_shift=feature:activation=silu", DIFFUSION, 4),
    _of_image("resize:input={}:scale=2:coordinates=asymmetric:rounding=floor", DIFFUSION, 4),
    _of_image("concatenation:input={0}+{0}", DIFFUSION, 4),
    _of_image("batch_norm:input={}:stats=given"),
    _of_image("pooling:input={}:window=3:stride=2:padding=1"),
    _of_image("pooling:input={}:mode=average"),
    _convolution(DEPTHWISE, 64),
)
_DRAWS = (
    *((draw, _HALVES, count) for draw, count, _ in _PRODUCTS),
    *((draw, ("f32",), count) for draw, _, count in _PRODUCTS),
    *((draw, dtypes, 1) for draw in _MEMORY_BOUND for dtypes in (_HALVES, ("f32", *_HALVES))),
    (_causal_prompt, _HALVES, 7),
    (_encoder_attention, _HALVES, 7),
    (_decoding, _HALVES, 14),
    # PyTorch's kernel for 4 bits takes no other type.
    (_four_bits(1, FEW_ROWS), ("bf16",), 14),
    (_four_bits(512, 4096), ("bf16",), 8),
)


def _is_affordable(op):
    most_flops = _MOST_ATTENTION_FLOPS if op.name == "attention" else _MOST_FLOPS
    sizes = [tensor.size for tensor in op.input_tensors.values()]
    is_product = op.flops > 8 * max(sizes) or op.name in ("fully_connected", "gemm", "attention")
    return (
        op.flops <= most_flops
        and op.output_tensors["output"].size <= _MOST_OUTPUTS
        and sum(sizes) <= (_MOST_INPUTS if is_product or op.name == "gather" else 2 * _MOST_OUTPUTS)
        and (op.name != "rope" or op.input[2] <= op.context)
    )


def drawn_cases(seed):
    dice, cases = Dice(seed), {}
    for draw, dtypes, count in _DRAWS:
        wanted = len(cases) + count
        while len(cases) < wanted:
            if _is_affordable(op := parse_case(f"{draw(dice)}:dtype={dice.choice(dtypes)}")):
                cases[op.id] = op
    return list(cases.values())
