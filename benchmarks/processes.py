"""Whole processes, from their start to 10 distinct failures that count.

    python -m benchmarks.processes [--problems NAME ...] [--tools NAME ...] [--seeds N] [--limit SECONDS]

`jfenv falsify` runs as a user would run it, on one core: it simplifies each failure, replays it on
highway-env and writes its report. Each peer drives the highway-env engine at the reference, and pays for
escapes only where the failure would be a new one. Time is CPU seconds of the process and its children.
A peer that reaches the limit is stopped, and its time is a bound.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.peers import PEERS, Peer
from benchmarks.problems import DRIVING, STUDIES
from benchmarks.search import threshold, values
from jfenv.core import Status
from jfenv.falsifiers.asktell import decode

WANTED = 10
KEPT = Path("runs/benchmarks/processes")


def cpu_seconds(whose):
    usage = resource.getrusage(whose)
    return usage.ru_utime + usage.ru_stime


def run_jfenv(problem, seed, *options):
    study = STUDIES[problem]
    lines = [f"{key} = {json.dumps(value)}" for key, value in study.items() if key != "parameters"]
    lines += [f"parameters.{name} = {list(ends)}" for name, ends in study["parameters"].items()]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text("\n".join(lines))
        command = [Path(sys.executable).with_name("jfenv"), "falsify", "study.toml", "--json", "--out", "run"]
        command += ["--failures", str(WANTED), "--seed", str(seed), "--jobs", "1", *options]
        before = cpu_seconds(resource.RUSAGE_CHILDREN)
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    seconds = cpu_seconds(resource.RUSAGE_CHILDREN) - before
    return {"seconds": seconds, "found": result["distinct_failures"], "cost": result["cost"]}


def run_peer(tool, problem, seed, limit):
    """Our own imports and a tuned threshold come free, and the limit counts the simulator's time alone."""
    simulator, rng = DRIVING[problem](engine="highway-env"), np.random.default_rng(seed)
    job = {"dimensions": simulator.dimensions, "budget": 10**6, "threshold": threshold(problem, tool)}
    found, cost = set(), 0.0
    ours, theirs = cpu_seconds(resource.RUSAGE_SELF), cpu_seconds(resource.RUSAGE_CHILDREN)

    def objective(point):
        nonlocal cost
        episodes = decode(simulator, np.array([point]), rng)
        outcomes = simulator.simulate(episodes, simulator.reference)
        if outcomes.status[0] == Status.SUSPECT and outcomes.verdicts[0].key not in found:
            outcomes = simulator.judge(episodes, outcomes, simulator.reference, np.inf)
        if outcomes.status[0] == Status.COUNTS:
            found.add(outcomes.verdicts[0].key)
        cost += outcomes.cost[0]
        over = len(found) >= WANTED or cpu_seconds(resource.RUSAGE_SELF) - ours > limit
        return None if over else float(values(problem, outcomes)[0])

    with Peer(tool) as peer:
        peer.run(objective, seed=seed, **job)
    seconds = cpu_seconds(resource.RUSAGE_SELF) - ours + cpu_seconds(resource.RUSAGE_CHILDREN) - theirs
    return {"seconds": seconds, "found": len(found), "cost": cost}


def kept_run(tool, problem, seed, limit):
    file = KEPT / f"{problem}.{tool}.{seed}.{limit:g}.json"
    if not file.exists():
        file.write_text(json.dumps(run_peer(tool, problem, seed, limit)))
    return json.loads(file.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=DRIVING, default=["cut-in-idm", "two-way-idm"])
    parser.add_argument("--tools", nargs="*", choices=PEERS, default=["optuna", "taliro", "verifai-ce-tuned"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--limit", type=float, default=150)
    given = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    KEPT.mkdir(parents=True, exist_ok=True)
    run_jfenv(given.problems[0], 0)  # compiles the kernels, if they are not cached
    for problem in given.problems:
        for seed in range(given.seeds):
            runs = {
                "jfenv": run_jfenv(problem, seed),
                "jfenv, no replays": run_jfenv(problem, seed, "--counterexamples", "0"),
                **{tool: kept_run(tool, problem, seed, given.limit) for tool in given.tools},
            }
            for tool, run in runs.items():
                bound = "" if run["found"] >= WANTED else "over "
                print(
                    f"{problem}, seed {seed}, {tool}: {bound}{run['seconds']:.1f} s",
                    f"({bound}{run['seconds'] / runs['jfenv']['seconds']:.1f}x),",
                    f"{run['found']} found, cost {run['cost']:.0f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
