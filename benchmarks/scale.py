"""Peak memory and time of whole `jfenv falsify` processes, as the budget grows to a million episodes.

python -m benchmarks.scale [BUDGET ...]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STUDY = ["--scenario", "cut-in", "--fidelity", "low"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("budgets", nargs="*", default=["5000", "50000"])
    print(f"{'budget':>8}{'episodes':>12}{'peak MB':>10}{'CPU s':>8}{'wall s':>8}")
    for budget in parser.parse_args().budgets:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "jfenv", "falsify", *STUDY, "--budget", budget, "--out", folder]
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, _, usage = os.wait4(process.pid, 0)  # the peak is that of the largest process, in kB on Linux
            wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
            episodes = json.loads((Path(folder) / "result.json").read_text())["simulations"]
        print(f"{budget:>8}{episodes:>12,}{usage.ru_maxrss / 1000:>10.0f}{cpu:>8.0f}{wall:>8.0f}", flush=True)


if __name__ == "__main__":
    main()
