from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pages import ROOT
from running import clverify

from clverify.harness.api import InputError, case_ids, parse_case
from clverify.harness.cases.importers.benchdnn import read_benchdnn
from clverify.harness.cases.importers.benchdnn_problems import KEYS

SAMPLES = ROOT.parent / "shared" / "data" / "benchdnn"
# Problems, and the sum of their weights.
COUNTS = {
    "conv/shapes_resnet_50": (20, 53),
    "conv/shapes_mobilenet": (11, 59),
    "conv/shapes_mobilenet_dw": (9, 9),
    "conv/shapes_alexnet": (5, 5),
    "ip/shapes_resnet_50": (1, 1),
    "ip/shapes_alexnet": (3, 3),
    "ip/shapes_bert": (4, 4),
    "bnorm/shapes_resnet_50": (9, 53),
    "softmax/shapes_nlp": (23, 23),
}
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason=f"{SAMPLES} is absent")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sample(name):
    return f"benchdnn:{name.partition('/')[0]}:{SAMPLES / name}"


def ids(kind, text, **options):
    Path("shapes").write_bytes(text.encode())
    return case_ids(f"benchdnn:{kind}:shapes", **options)


@needs_samples
@pytest.mark.parametrize("name", COUNTS)
def test_samples_have_the_documented_counts(name):
    layers = read_benchdnn(sample(name), None).layers
    assert (len(layers), sum(layer.repeats for layer in layers)) == COUNTS[name]


@needs_samples
@pytest.mark.long
@pytest.mark.one_driver
def test_samples_pass_at_batch_1(device):
    done = clverify("sweep", *map(sample, COUNTS), "--batch", 1, "--selected-only", "--strict")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("problem", "output", "lower"),
    [
        ("ic3oc8ih10kh3", (8, 8), 0),
        ("ic3oc8ih224oh112kh7sh2ph3", (112, 112), 3),
        ("ic3oc8ih224oh112kh3sh2", (112, 112), 0),
        ("ic4oc4ih10kh3dh1", (6, 6), 0),
        ("ic4oc4ih8oh4kh1sh2", (4, 4), 0),
        ("ic4oc4ih9oh2kh1sh2", (2, 2), -3),
        ("ic4oc4iw10kw3pw1", (10,), 1),
        ("ic4oc4id5kd2", (4, 4, 4), 0),
        ("ic4oc4ih8kh3sh2iw8kw3", (3, 6), 0),
    ],
)
def test_a_convolutions_output_and_padding(problem, output, lower):
    op = parse_case(*ids("conv", problem))
    assert (op.input[0], op.output_shape[2:], op.padding.lower[0]) == (2, output, lower)


def test_other_ops():
    assert ids("ip", "mb3ic4ih2oc5") == ["fully_connected:input=3x4x2x2:outputs=5"]
    assert ids("bnorm", "ic4_iw3 ic4eps1e-3n2") == [
        "batch_norm:input=2x4x3:epsilon=0.0625",
        "batch_norm:input=2x4:epsilon=0.001",
    ]
    assert ids("softmax", "2x3x4 --axis=0,2 2x3x4_n'a'") == [
        "softmax:input=2x3x4",
        "softmax:input=1x2x12",
        "softmax:input=2x3x4:axis=x",
    ]


def test_options_are_state_that_flows_through_includes():
    Path("sub").mkdir()
    Path("sub/a").write_text("ic1oc1 --batch=b")
    Path("sub/b").write_text("--mb=5,6 ic2oc1")
    text = "--mb=3 --batch=sub/a ic3oc1 --reset ic4oc1"
    shapes = [parse_case(case).input for case in ids("ip", text)]
    assert shapes == [(3, 1), (5, 2), (6, 2), (5, 3), (6, 3), (2, 4)]
    assert {parse_case(case).input[0] for case in ids("ip", text, batch=9)} == {9}


def test_a_file_as_people_save_it():
    text = '\ufeff# mine\r\n\r\n\tIC4\\\r\n  oc5 \\ mb1n"A#1*3"  # ic9oc9\r\nmb0ic1oc1 --dt=f16'
    assert ids("ip", text) == ["fully_connected:input=1x4:outputs=5"]
    network = read_benchdnn("benchdnn:ip:shapes", None)
    assert [(layer.name, layer.repeats) for layer in network.layers] == [("A#1", 3)]
    assert (network.uncovered[0].name, "--dt" in network.notes[0]) == ("shapes:5", True)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("ic1oc1iw1kw1\n\nic3oc8ih8kh3iw6", "shapes, line 3: the problem needs 'kw'"),
        ("ic3oc8", "needs a spatial size"),
        ("g2ic3oc8ih8kh3", "groups=2 must divide"),
        ("ic3oc8ih8kh3sh0", "needs 'sh'"),
        ("ic3oc8ih2kh9", "leaves no output"),
        ("ic3oc8id4kd1ih8kh3", "both h and w"),
        ("ic3__oc8", "cannot read '_oc8'"),
        ("ic3oc8xy2", "no key 'xy'"),
        ("-v1", "options begin with --"),
        ("--mb=two", "--mb needs whole numbers"),
        ("--ip ic1oc1", "write benchdnn:ip:FILE"),
        ("--batch=absent", "no file 'absent' to include"),
        ("--batch=other", "other, line 2: shapes includes itself"),
        ("# nothing", "holds no cases"),
    ],
)
def test_an_error_gives_the_place_and_the_cause(text, advice):
    Path("other").write_text("\n--batch=./shapes")
    with pytest.raises(InputError, match=advice):
        ids("conv", text)


def test_includes_that_multiply_are_refused():
    for level in range(40):
        Path(f"f{level}").write_text(f"--batch=f{level + 1} " * 2)
    Path("f40").write_text("\n" * 10_000)
    with pytest.raises(InputError, match="over 2,000,000 lines"):
        ids("ip", "--batch=f0")


WORDS = (*KEYS["conv"], "eps", "n", "x", "_", "\\", " ", "\n", "#", "*", '"', "-", ".", ",", "\0")
OPTIONS = (" --mb=", " --axis=", " --batch=", " --batch=shapes", " --reset ")
PIECES = st.sampled_from((*WORDS, *OPTIONS)) | st.integers(0, 12).map(str) | st.text(max_size=2)
FIELDS = st.tuples(st.sampled_from(KEYS["conv"]), st.integers(0, 9) | st.integers(0, 2**50))


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(
        [("conv", "ic4oc4ih9kh3"), ("ip", "ic4oc4"), ("bnorm", "ic4"), ("softmax", "2x")]
    ),
    st.lists(PIECES | FIELDS.map(lambda field: f"{field[0]}{field[1]}"), max_size=6),
)
def test_any_text_is_a_set_of_cases_or_an_input_error(start, pieces):
    cases = []
    with suppress(InputError):
        cases = ids(start[0], start[1] + "".join(pieces))
    assert [parse_case(case).id for case in cases] == cases
