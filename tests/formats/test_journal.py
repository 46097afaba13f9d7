from contextlib import closing

import numpy as np

from jfenv.core import Escape, Outcomes, Verdict
from jfenv.lab.journal import Journal

VERDICT = Verdict(mode="hits", cell=(1, 2), escape=Escape(takeover=0.1, lane_change=-1, braking=3.0))
OUTCOMES = Outcomes.of(
    robustness=np.array([np.inf, np.nan, -0.1]),
    status=np.array([0, 2, 4], np.int8),
    verdicts=np.array([None, "it broke", VERDICT], object),
    excess=np.zeros(3),
    cost=np.full(3, 0.1),
)


def test_answers_come_back_exactly_and_an_entry_cut_short_is_dropped(tmp_path):
    path, keys = tmp_path / "journal", [Journal.key("simulate", np.arange(n)) for n in range(3)]
    with closing(Journal(path)) as journal:
        journal.put(keys[0], OUTCOMES)
        first = path.stat().st_size
        journal.put(keys[1], OUTCOMES)
    whole = path.read_bytes()
    for cut in range(first, len(whole), 13):
        path.write_bytes(whole[:cut])
        with closing(Journal(path)) as journal:
            journal.put(keys[2], [1, 2])
        with closing(Journal(path)) as journal:
            np.testing.assert_equal(vars(journal.get(keys[0])), vars(OUTCOMES))
            assert (journal.get(keys[1]), journal.get(keys[2])) == (None, [1, 2])
