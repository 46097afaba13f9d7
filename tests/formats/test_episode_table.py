import csv
from types import SimpleNamespace

import numpy as np
import pandas as pd

from jfenv.core import Episodes
from jfenv.formats import episode_table
from jfenv.formats.episode_table import EpisodeTable
from tests.formats.test_journal import OUTCOMES


def test_the_table_survives_its_file_and_users_text_stays_text(tmp_path, monkeypatch):
    monkeypatch.setattr(episode_table, "_ROWS_AT_ONCE", 2)
    table = EpisodeTable()
    for scenario, parameter in (("=cmd()", "gap"), ("NA", "seed"), ("'a,\nb", "gap")):
        episodes = Episodes({parameter: np.array([0.1 + 0.2, -1e-300, 3])}, np.arange(3))
        table.append(SimpleNamespace(name=scenario, measures=()), "search", {"hz": 5}, episodes, OUTCOMES)
    table.write(path := tmp_path / "episodes.csv")
    pd.testing.assert_frame_equal(EpisodeTable.read(path), table.to_pandas(), check_exact=True)
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["scenario"] for row in rows[::3]] == ["'=cmd()", "NA", "''a,\nb"]
    assert [(row["status"], row["mode"], row["error"]) for row in rows[1:3]] == [
        ("error", "", "it broke"),
        ("counts", "hits", ""),
    ]
