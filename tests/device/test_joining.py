import pytest

from clverify.device.codegen.joining import batches, one_program
from clverify.device.plan import Program


def program(number, text="", options=()):
    return Program(f'#define NUMBER {number}\n#line 1 "own.cl"\n{text}\n', options)


def test_only_programs_with_the_same_options_and_extensions_are_joined():
    extension = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"
    plain = [program(1), program(2, "#pragma unroll")]
    fast = [program(n, options=("-cl-mad-enable",)) for n in (1, 2)]
    extended = [program(n, extension) for n in (1, 2)]
    alone = program(3, options=("-cl-opt-disable",))
    assert batches([*plain, *fast, alone, *extended, plain[0]]) == [plain, fast, extended]


@pytest.mark.parametrize(
    "line",
    [
        '__asm__(".target sm_90a");',
        "#pragma OPENCL FP_CONTRACT OFF",
        '_Pragma("OPENCL FP_CONTRACT OFF")',
        "enum { ONE = 1 };",
    ],
)
def test_a_program_that_would_change_the_others_is_never_joined(line):
    assert batches([program(1, line), program(2, line), program(3)]) == []


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("INLINE float twice(float x) { return x + x; }", "twice"),
        ("INLINE VECTOR(float, 4) four(int at,\n    BUFFERS)\n{\n}", "four"),
        ("static inline __attribute__((always_inline)) void step(void) {}", "step"),
        ("float plain(float x)\n{\n}", "plain"),
        ("typedef VECTOR(float, 4) quad_t; /* typedef int comment_t; */", "quad_t"),
        ("typedef struct {\n    int x, y;\n} place_t;", "place_t"),
        ("struct pair {\n    int x, y;\n};", "pair"),
        ("__constant float table[2] = {1, 2};", "table"),
        ("#define MAKE(n) \\\n    INLINE int##n add_##n(int x) { return x; }\nMAKE(4)", "add_4"),
        ("#define MAKE(name, e) INLINE int name(int x) { return e; }\nMAKE(SUM, f(x, 1))", "SUM"),
    ],
)
def test_what_a_program_declares_gets_a_name_of_its_own(text, name):
    text += "\n__kernel void entry(BUFFERS)\n{\n}\nKERNEL(other)(BUFFERS)\n{\n}"
    lines = one_program([program(1, text), program(2, text)]).source.splitlines()
    renames = [line for line in lines if "_of_" in line]
    assert renames == [f"#define {name} {name}_of_{index}" for index in (0, 1)]
    assert lines.count(f"#undef {name}") == lines.count("#undef NUMBER") == 2
