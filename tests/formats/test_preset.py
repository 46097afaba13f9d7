import pytest

from jfenv.core.preset import Preset
from jfenv.engines.fidelity import Fidelity, parse_fidelity
from jfenv.errors import InputError

KNOBS = {"hz": 10, "model": "dynamic", "noise": 0.5, "radius": None}


def test_a_saved_preset_is_a_fidelity(tmp_path):
    path = tmp_path / "tuned.json"
    Preset(fidelity=KNOBS, fidelities={"merge": {**KNOBS, "hz": 20}}).save(path)
    assert parse_fidelity(str(path)) == Fidelity(**KNOBS)
    assert Preset.load(path).fidelities["merge"]["hz"] == 20


@pytest.mark.parametrize("text", ["", "{}", '{"format": 2, "fidelity": {}}', '{"fidelity": {"hz": [5]}}'])
def test_what_is_not_a_preset_is_refused(tmp_path, text):
    path = tmp_path / "tuned.json"
    path.write_text(text)
    with pytest.raises(InputError, match="not a jfenv preset"):
        Preset.load(path)
