import math

import pytest

from jfenv.errors import InputError
from jfenv.formats import trace_csv
from jfenv.formats.trace_csv import read_trace
from jfenv.formats.trace_verdict import monitor
from jfenv.stl import parse

SPEC = parse("always(lane_gap > 1)")


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "trace.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "content",
    [
        "time,lane_gap\n0,1200.5\n0.5,-2\n",
        "\ufeffTime;Lane Gap\r\n0;1200,5\r\n0,5;-2\r\n",
        "sep=;\nTime, lane gap\nTime;12:00\n\nTIME;note;LANE_GAP\n;;\n0;;1.200,5\n\n0,5;a;\u22122\n;;\n",
        't [ms]\tlane gap (m)\n7000\t"1,200.5"\n7500\t-2\n',
        "Time (s);lane_gap (m/s²)\n0;1 200,5\n0,5;-2".encode("cp1252"),
        "time_ms|lane_gap\r0|1200.5\r500|-2\r",
        "time,lane_gap\nms,m\n0,1200.5\n500,-2\n",
        "time,lane_gap\n-,m\n0,1200.5\n0.5,-2\n",
        "# time lane_gap\n  0   1.2005e3\n# a remark\n  0.5  -2\n",
        ',time,lane_gap,note,\n0,"100,0","1200,5","two\nlines",\n,time,lane_gap,note,\n1,"100,5",-2\n',
        "timestamp;lane_gap\n2024-03-01T23:59:59.75Z;1200,5\n2024-03-02 01:00:00.25+01:00;-2\n",
        "time,lane_gap\n09:59:59.5,1200.5\n10:00:00,-2\n",
        "t,time,Lane_Gap,lane_gap\n9,0,9,1200.5\n9,0.5,9,-2\n",
        "T,time_to_collision,LANE_GAP\n0,9,1200.5\n0.5,9,-2\n",
        "note,time,lane_gap\n# a remark, with, many, commas\n#1,0,1200.5\n#2 cut in,0.5,-2\n",
        'note,time,lane_gap\n"#1",0,1200.5\n#N/A,0.5,-2\n',
        "time,lane_gap\n########\n0,1200.5\n#0.2,7\n0.5,-2\n",
        'time,note,lane_gap\n0,17" wheels,1200.5\n0.5,a\0b,-2\n',
        "time,lane_gap\n12:30.5,1200.5\n12:31,-2\n",
        "time (µs),lane_gap\n0,1200.5\n500000,-2\n",
    ],
)
def test_every_spelling_gives_the_same_trace(saved, content):
    trace = read_trace(saved(content), SPEC)
    assert (trace.time - trace.time[0]).tolist() == [0, 0.5]
    assert trace.signals["lane_gap"].tolist() == [1200.5, -2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the trace is empty"),
        ("time,lane_gap\n\n", "the trace is empty"),
        ("lane_gap\n1\n", "no header with a 'time' column"),
        ("time,lane_gaps\n0,1\n", "column 8: unknown column 'lane_gap': did you mean 'lane_gaps'"),
        ("time,lane_gap,lane_gap\n0,1,2\n", "row 1: columns 2 .* and 3 .* could both be lane_gap"),
        ("title\n\ntime,lane_gap\n0,1\n\n1,\n", "row 6: lane_gap is missing"),
        ("time,lane_gap\n0,1\n1\n", "row 3: lane_gap is missing"),
        ("time,lane_gap\n0,NaN\n", "row 2: lane_gap is 'NaN', which is not a number"),
        ("time,lane_gap\n#N/A,1\n", "row 2: time is '#N/A'"),
        ("time,lane_gap\n0,1\n2,1\n1,1\n", "row 4: time runs backwards, from 2 to 1"),
        ("time,lane_gap\n0,1\n0,1\n", "row 3: time repeats 0"),
        ("time,lane_gap\n0,1,5\n", "row 2 has 3 cells and the header has 2"),
        ("time lane_gap speed\n0 20\n", "row 2 has 2 cells and the header has 3"),
        ('time,lane_gap,note\n0,1,"oops\n1,-5,x\n', "row 2: a quote is not closed"),
        ('time,lane_gap\n0,"1,205"\n', "row 2 has '1,205', whose comma could mark decimals or thousands"),
        ("time;lane_gap\n0,5;1.205\n", "use one decimal mark"),
        ("time,lane_gap\n12:30,1\n12:31,1\n", "row 2: time is '12:30'.*say which"),
        ("time,lane_gap\n0:00:01,1\n5,1\n", "row 3: time is '5'"),
        ("time,lane_gap\n01/02/2024 10:00:00,1\n", "row 2: .* not a date such as 2024-03-01"),
        ("Time_elapsed,T,lane_gap\n0,20,1\n", "could both be the time: name the clock with --time"),
        ("time,lane_gap\n0,1\n########,-5\n", "row 3: time is '########'"),
        ("note,time,lane_gap\na,0,1\n#2,,-5\n", "row 3: time is missing"),
        ('note,time,lane_gap\n"a,0,-5\n"b",1,2\n', "row 2: a quote is not closed"),
        ("time,lane_gap\n\n\n0,1\0x\n", "row 4: lane_gap is"),
        ("time,lane_gap\n45352.5,1\n45352.500012,1\n", "row 2: time is '45352.5', .*\\(days\\)"),
        ("time,lane_gap\ninf,1\n", "row 2: time is 'inf'"),
        ("time (frames),lane_gap\n0,1\n", "the unit of 'time \\(frames\\)'"),
        ("time,lane_gap\n1700000000000,1\n", "row 2: time is '1700000000000', which is not in seconds"),
        ("time,lane_gap\n0,1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_faults_name_their_row(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_trace(saved(content), SPEC)


@pytest.mark.parametrize(
    ("content", "clock", "step"),
    [
        ("time (hh:mm),lane_gap\n12:30,1\n12:31,1\n", None, 60),
        ("time (mm:ss),lane_gap\n12:30,1\n12:31,1\n", None, 1),
        ("time,lane_gap\nhh:mm,m\n12:30,1\n12:31,1\n", None, 60),
        ("time,lane_gap\n12:30,1\n12:31,1\n", "time (hh:mm)", 60),
        ("time (h),lane_gap\n23:59:59,1\n24:00:01,1\n", None, 2),
        ("time (ms),lane_gap\n2024-03-01T10:00:00.000,1\n2024-03-01T10:00:00.250,1\n", None, 0.25),
        ("Time_elapsed,T,lane_gap\n0,20.1,1\n10,20.2,1\n", "Time_elapsed", 10),
        ("time,uhr,lane_gap\n9,0,1\n9,500,1\n", "uhr (ms)", 0.5),
        ("time,lane_gap\n45352.5,1\n45352.5001220703125,1\n", "time (days)", 86400 / 8192),
        ("uptimeMs,lane_gap\n0,1\n500,1\n", "uptimeMs", 0.5),
    ],
)
def test_the_clock_and_its_unit(saved, content, clock, step):
    first, second = read_trace(saved(content), SPEC, clock).time
    assert second - first == step


def test_a_mistyped_clock_gets_the_nearest_column(saved):
    with pytest.raises(InputError, match="unknown time column 'elapsd': did you mean 'elapsed'"):
        read_trace(saved("elapsed,lane_gap\n0,1\n"), SPEC, "elapsd")


@pytest.mark.parametrize(
    ("header", "typed", "name"),
    [("#1 Wheel_Speed [m/s]", "wheel_speed", "_1_wheel_speed"), ("Since", "sinc", "_since")],
)
def test_a_suggested_name_can_be_written_in_a_formula(saved, header, typed, name):
    path = saved(f"Index [-], TimeStamp [s], {header}, \n0, 0.0, 7, \n1, 0.1, 9, \n")
    with pytest.raises(InputError, match=f"did you mean '{name}'"):
        monitor(path, f"always({typed} < 8)")
    assert monitor(path, f"always({name} < 8)").robustness == -1


def test_columns_that_differ_only_in_brackets(saved):
    assert monitor(saved("time,pos[0],pos[1]\n0,1,5\n"), "always(pos_1 > pos_0)").robustness == 4


def test_the_largest_float_written_out_in_full(saved):
    assert monitor(saved(f"time,ttc\n0,{1.7e308:f}\n"), "always(ttc > 0)").robustness == 1.7e308


def test_a_cell_equals_the_same_number_in_a_formula(saved):
    path = saved("time,x\n0,0.30000000000000004\n1,123456.78901234567\n")
    assert monitor(path, "x == 0.30000000000000004 until x == 123456.78901234567").verdict == "satisfied"


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        monitor(tmp_path / "none.csv", SPEC)


def test_rows_join_across_blocks_up_to_the_limit(saved, monkeypatch):
    monkeypatch.setattr(trace_csv, "_BLOCK", 4)
    path = saved("time,lane_gap\n" + "".join(f"{i},{i}\n" for i in range(10)))
    assert read_trace(path, SPEC).signals["lane_gap"].tolist() == list(range(10))
    monkeypatch.setattr(trace_csv, "MAX_SAMPLES", 8)
    with pytest.raises(InputError, match="limit of 8"):
        read_trace(path, SPEC)


def test_a_note_and_comments_may_span_blocks(saved, monkeypatch):
    monkeypatch.setattr(trace_csv, "_BLOCK", 2)
    trace = read_trace(saved('time,lane_gap,note\n0,5,\n1,6,"a\n\nb"\n# c\n\n2,7,\n3,8,\n4,9,\n,,'), SPEC)
    assert (trace.rows.tolist(), trace.signals["lane_gap"].tolist()) == ([2, 3, 8, 9, 10], [5, 6, 7, 8, 9])


def test_monitor_follows_the_timestamps(saved):
    path = saved("time,gap,braking\n100,5,false\n100.1,4,TRUE\n103,0.5,true\n104,inf,false\n")
    assert monitor(path, "always[0,2.9](gap > 1)").verdict == "satisfied"
    assert monitor(path, "always(braking > 0.5 -> gap < 5)").robustness == 0.5
    violated = monitor(path, "always[0,3](gap > 1)")
    assert (violated.verdict, violated.robustness, violated.time, violated.row) == ("violated", -0.5, 3, 4)
    assert "row 4" in str(violated)
    undecided = monitor(path, "eventually[0,9](gap < 0)")
    assert (undecided.verdict, undecided.robustness) == ("undecided", math.inf)
