from pathlib import Path

import pytest
from recorded import H200, RECORDED

from clverify.device.runtime.drivers import Driver
from clverify.device.runtime.executor import Traits
from clverify.harness.api import InputError, NotEstablishedError
from clverify.harness.workers.discovery import Inventory, discover
from clverify.harness.workers.parent.device import Device


def inventory(**devices):
    return Inventory(
        [Device(name, Driver(None), 0, facts, Traits()) for name, facts in devices.items()]
    )


MACHINE = inventory(
    oclgrind=RECORDED["oclgrind"], pocl=RECORDED["pocl_cpu"], **{"nvidia:0": H200, "nvidia:1": H200}
)


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        (None, "nvidia:0"),
        ("gpu", "nvidia:0"),
        ("CPU", "pocl"),
        ("nvidia", "nvidia:0"),
        ("nvidia:1", "nvidia:1"),
        ("pocl:0", "pocl"),
        ("oclgrind", "oclgrind"),
    ],
)
def test_choice(wanted, found):
    assert MACHINE.choose(wanted).id == found


@pytest.mark.parametrize("wanted", ["intel", "nvidia:2"])
def test_a_missing_device_is_never_replaced(wanted):
    with pytest.raises(NotEstablishedError, match=f"no {wanted} device here"):
        MACHINE.choose(wanted)


def test_a_simulator_is_never_the_default():
    with pytest.raises(NotEstablishedError, match="use --device oclgrind"):
        inventory(oclgrind=RECORDED["oclgrind"]).choose(None)


def test_a_crashed_driver_leaves_no_default():
    machine = Inventory(MACHINE.devices, ["the driver new.icd crashed with SIGSEGV"])
    with pytest.raises(NotEstablishedError, match="SIGSEGV; to go on without it, use --device"):
        machine.choose(None)
    assert machine.choose("cpu").id == "pocl"


def test_a_mistyped_device_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'pocl'"):
        MACHINE.choose("pcol")


def test_a_driver_named_twice_beside_a_broken_one_is_listed_once(device, monkeypatch, tmp_path):
    (tmp_path / "broken.icd").write_text("libabsent.so\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    path = Path(device.driver.path)
    library = path.read_text() if path.suffix == ".icd" else str(path)
    for name in ("first.icd", "second.icd"):
        (tmp_path / name).write_text(library)
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    assert [d.capabilities for d in discover().devices if d.index == device.index] == [
        device.capabilities
    ]
