import pytest

from jfenv.errors import InputError
from jfenv.formats.preset import load_preset, save_preset
from jfenv.sim.fidelity import Fidelity, parse_fidelity

KNOBS = {"hz": 10, "model": "dynamic", "noise": 0.5, "radius": None}


def test_a_saved_preset_is_a_fidelity(tmp_path):
    path = tmp_path / "tuned.json"
    save_preset(path, KNOBS, {"merge": {**KNOBS, "hz": 20}})
    assert parse_fidelity(str(path)) == Fidelity(**KNOBS)
    assert load_preset(path).fidelities["merge"]["hz"] == 20


@pytest.mark.parametrize("text", ["", "{}", '{"format": 2, "fidelity": {}}', '{"fidelity": {"hz": [5]}}'])
def test_what_is_not_a_preset_is_refused(tmp_path, text):
    path = tmp_path / "tuned.json"
    path.write_text(text)
    with pytest.raises(InputError, match="not a jfenv preset"):
        load_preset(path)
