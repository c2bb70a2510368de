"""Capabilities recorded from real devices."""

import json
from pathlib import Path

from clverify.device.capabilities import Capabilities

RECORDED = {
    path.stem: Capabilities.from_record(json.loads(path.read_text()))
    for path in sorted((Path(__file__).parents[1] / "device" / "recorded").glob("*.json"))
}
H200 = RECORDED["nvidia_h200"]
