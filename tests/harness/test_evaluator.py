"""The evaluator's answers, worked out by hand from the specification, and what it must refuse."""

import pytest

from clverify.harness.evaluator.evaluation import evaluated
from clverify.harness.evaluator.specimen import Specimen
from clverify.harness.evaluator.values import UndefinedError
from clverify.reference.errors import InputError

SYNC = "barrier(CLK_LOCAL_MEM_FENCE);"
HEAD = "// global size 8, local size 4, options -cl-std=CL2.0\n// out[8], n = 3\n"


def text_of(body, before=""):
    return (
        f"{HEAD}#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{before}\n"
        "__kernel void test(__global int* out, int n) {\n"
        f"int gid = get_global_id(0), lid = get_local_id(0); __local int tile[4];\n{body}\n}}"
    )


def outputs(body, before=""):
    found = evaluated(Specimen.parse(text_of(body, before)))
    return found.experiment.allowed["out"].low.tolist()


@pytest.mark.parametrize(
    ("expression", "wanted"),
    [
        ("-7 / 2 * 10 + -7 % 2", -31),
        ("-1 < 1u", 0),
        ("-1L < 1u", 1),
        ("(uchar)200 + (uchar)100", 300),
        ("((uchar2)(200) + (uchar2)(100)).x", 44),
        ("(char)1 << 9", 512),
        ("((uchar2)(1) << 9).y", 2),
        ("1 << 33", 2),
        ("-9 >> 1", -5),
        ("((int2)(1, 5) > 2).y", -1),
        ("((int2)(1, -1) ? (int2)(7) : (int2)(8)).x", 8),
        ("select(7, 8, 1)", 8),
        ("n > 2 ? 1 : 1 / (n - 3)", 1),
        ("(n ? -1 : 1u) > 0", 1),
        ("(int)(-5.0f * 0.5f) * 10 + convert_int_rte(5.0f * 0.5f)", -18),
        ("(int)round(-5.0f * 0.5f)", -3),
        ("convert_char_sat(-300) + convert_uchar_sat(-3.0f)", -128),
        ("(int)rint(exp(3.0f))", 20),
        ("as_int((uchar4)(1, 2, 0, 0))", 513),
        ("rotate((uchar)0x81, (uchar)9) + clz((ushort)1)", 18),
        ("mul_hi(-2, 0x40000000) + rhadd(1, 2) + hadd(-1, -2)", -1),
        ("abs(INT_MIN) >> 31", 1),
        ("upsample((char)-1, (uchar)2)", -254),
        ("shuffle2((int2)(1, 2), (int2)(3, 4), (uint2)(7, 0)).x", 4),
        ("((int8)(0, 1, 2, 3, 4, 5, 6, 7)).hi.odd.s1", 7),
        ("(int)((half)32 * (half)64)", 2048),
    ],
)
def test_an_expression(expression, wanted):
    assert outputs(f"out[gid] = {expression};") == [wanted] * 8


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        (
            "int s = 0; for (int i = gid; i-- > 0;) { if (i == 2) continue; if (s > 6) break; "
            "s += i; } out[gid] = s;",
            [0, 0, 1, 1, 4, 7, 9, 11],
        ),
        ("out[gid] = 1; do { if (gid & 1) return; } while (0); out[gid] = 2;", [2, 1] * 4),
        (f"tile[lid] = gid; {SYNC} out[gid] = tile[3 - lid];", [3, 2, 1, 0, 7, 6, 5, 4]),
        (
            f"tile[lid] = 0; {SYNC} atomic_add(tile, gid); {SYNC} out[gid] = *tile;",
            [6] * 4 + [22] * 4,
        ),
        ("int a[3] = {5}; int* p = a + 2; *p = gid; out[gid] = a[0] + a[1] + a[2];", range(5, 13)),
        ("int4 v = 0; v.zx = (int2)(1, gid); out[gid] = 10 * v.z + v.x;", range(10, 18)),
        ("out[gid] = work_group_scan_exclusive_add(gid);", [0, 0, 1, 3, 0, 4, 9, 15]),
    ],
)
def test_statements(body, wanted):
    assert outputs(body) == list(wanted)


def test_a_helper_may_return_early_and_write_through_a_pointer():
    helper = "int f(int* p, int x) { if (x < 2) return 7; *p += x; return 1; }"
    body = "int v = 100; int r = f(&v, lid); out[gid] = v + r;"
    assert outputs(body, helper) == [107, 107, 103, 104] * 2


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("out[gid + 1] = 1;", "out of bounds"),
        ("int a[2][2]; a[0][n - 1] = 1;", "out of bounds"),
        ("out[gid] = *(out + 9 - 9);", "pointer leaves"),
        ("int v; if (gid) v = 1; out[gid] = v;", "before it is written"),
        ("out[gid / 2] = 1;", "race"),
        ("out[gid] = out[7 - gid];", "race"),
        (f"out[gid] = 1; {SYNC} out[gid] = out[gid ^ 1];", "race"),
        ("tile[lid] = 1; out[gid] = tile[0];", "race"),
        (f"for (int i = 0; i < 2; ++i) {{ tile[lid] = i; {SYNC} out[gid] = tile[0]; }}", "race"),
        ("tile[lid] = 1; barrier(CLK_GLOBAL_MEM_FENCE); out[gid] = tile[0];", "race"),
        ("atomic_add(out, 1); atomic_max(out, 1);", "race"),
        ("out[gid] = atomic_add(out, 1);", "cannot be used"),
        (f"if (lid) {SYNC}", "only some work-items"),
        (f"if (gid == 7) return; {SYNC}", "only some work-items"),
        (f"for (int i = 0; i < lid; ++i) {SYNC}", "only some work-items"),
        ("out[gid] = INT_MAX + gid;", "overflows"),
        ("out[gid] = (ushort)65535 * (ushort)65535;", "overflows"),
        ("out[gid] = ((char2)(100) + (char2)(100)).x;", "overflows"),
        ("out[gid] = 0x4000000000000000L * 2 > 0;", "overflows"),
        ("out[gid] = INT_MIN / -1;", "overflows"),
        ("out[gid] = 1 / gid;", "by zero"),
        ("out[gid] = -n << 1;", "negative"),
        ("out[gid] = get_global_id(0) - 1 < 5;", "size_t"),
        ("out[gid] = mul24(1 << 23, 1);", "24 bits"),
        ("out[gid] = clamp(1, n, 2);", "wrong way round"),
        ("out[gid] = (uchar)(-3.0f);", "out of the range"),
        ("out[gid] = 16777216.0f + 1.0f;", "rounded"),
        # Each step is exact, but a compiler may multiply out.
        ("out[gid] = ((half)41 - (half)40) * (half)63;", "rounded"),
        ("out[gid] = sqrt(4.0f);", "not exact"),
        ("out[gid] = rint(3.0f / 2.0f);", "near a tie"),
        ("out[gid] = as_int(0.0f * n);", "sign of a zero"),
        ("out[gid] = (*(__global int2*)(out + 1)).x;", "misaligned"),
        ("out[gid] = *(__global float*)out;", "another type"),
        ("int i = 0; out[gid] = i++ + i;", "not ordered"),
        ("float2 v = 1; v++; out[gid] = v.x;", "a vector of floats has no"),
        ("while (n) out[gid] = 1;", "steps"),
        ("out[gid] = sub_group_reduce_add(1);", "need an extension"),
        ("out[gid] = mad((half)1, (half)1, (half)1);", "only for floats"),
        ("static int k = 1;", "out of place"),
        ("barrier(CLK_LOCAL_MEM_FENCE & CLK_GLOBAL_MEM_FENCE);", "other flags"),
        ("if (!n) out[gid] = absent;", "not declared"),
        ("if (!n) out[gid] = (int2)(1);", "cannot become"),
        ("out[gid] = 1.0;", "cl_khr_fp64"),
        ("out[gid] = min(1, 1u);", "differ in type"),
        ("out[gid] = min(1);", "does not take"),
    ],
)
def test_what_has_no_single_result_is_refused(body, why):
    with pytest.raises(UndefinedError, match=why):
        outputs(body)


@pytest.mark.parametrize(
    ("before", "body", "why"),
    [
        ("int f(int x) { if (x) return 1; }", "out[gid] = f(gid);", "before it is written"),
        ("int f(int* p) { return ++*p; }", "out[gid] = f(&n) + n;", "not ordered"),
        (
            "#pragma OPENCL EXTENSION cl_khr_subgroups : enable",
            "out[gid] = sub_group_reduce_add(1);",
            "size of a sub-group",
        ),
    ],
)
def test_what_a_helper_or_an_extension_leaves_open_is_refused(before, body, why):
    with pytest.raises(UndefinedError, match=why):
        outputs(body, before)


def test_a_function_needs_its_version_of_the_language():
    text = text_of("out[gid] = work_group_reduce_add(1);").replace("CL2.0", "CL3.0")
    with pytest.raises(UndefinedError, match="may lack work_group_reduce_add"):
        evaluated(Specimen.parse(text))


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        (HEAD, "", "does not start with two lines"),
        ("local size 4", "local size 3", "no multiple"),
        ("global size 8", "global size 4096", "over 1,024 work-items"),
        ("out[8]", "out[99999999]", "elements"),
        ("out[8], ", "", "does not give out"),
        ("out[8]", "out = 8", "another form"),
        ("n = 3", "n: 3", "is not like"),
        ("-cl-std=CL2.0", "-Dn=2", "not supported"),
        ("= 1;", f"= {'9' * 5000};", "not supported"),
        ("\n\n", "\nint k = 1;\n", "not __constant"),
        ("\n\n", "\nint f(void) { return absent(); }\n", "never called"),
        ("\n\n", "\n__constant int k = f(); int f(void) { return 1; }\n", "before its definition"),
        ("int n)", "size_t n)", "cannot be given a size_t"),
        ("= 1;", "= ;", "line 7 has ';' where a value should be"),
        ("= 1;", f"= {'(' * 9000}1{')' * 9000};", "nested too deeply"),
        ("= 1;", f"= 1{' + 1' * 9000};", "nested too deeply"),
        ("out[gid] = 1;", "int a[n]; out[gid] = 1;", "not supported"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(old, new, why):
    with pytest.raises(InputError, match=why):
        evaluated(Specimen.parse(text_of("out[gid] = 1;").replace(old, new)))


def test_a_file_saved_on_windows_is_the_same_kernel(tmp_path):
    text = text_of("out[gid] = n;")
    (path := tmp_path / "kernel.cl").write_bytes(
        f"\n{text}".replace("\n", " \r\n").encode("utf-8-sig")
    )
    assert Specimen.read(path).text == Specimen.parse(text).text
