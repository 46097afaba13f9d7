"""Run the tests with Python and each dependency at the lower bound that pyproject.toml declares.

Python and torch come from conda-forge, through micromamba, since PyPI's torch for Linux brings gigabytes of
CUDA. Arguments go to pytest.
"""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PREFIX = ROOT / ".venv-floors"


def floors(project):
    """The lowest version of all that a user can install. Each must declare one."""
    extras = [group for name, group in project["optional-dependencies"].items() if name != "dev"]
    lowest = {}
    for requirement in sum(extras, project["dependencies"]):
        if not (bound := re.match(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)", requirement)):
            raise SystemExit(f"{requirement} has no lower bound")
        lowest[bound[1]] = bound[2]
    return lowest


def run(*command):
    # Numba's versions would evict each other from one cache.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(PREFIX / "kernels")}
    if status := subprocess.run(command, cwd=ROOT, env=environment).returncode:
        raise SystemExit(status)


if __name__ == "__main__":
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lowest, python = floors(project), PREFIX / "bin" / "python"
    base = f"python={project['requires-python'].removeprefix('>=')}", f"pytorch-cpu=={lowest['torch']}", "pip"
    run("micromamba", "create", "-qy", "-p", PREFIX, "--override-channels", "-c", "conda-forge", *base)
    pins = [f"{name}=={version}" for name, version in lowest.items()]
    run(python, "-m", "pip", "install", "-q", "-e", ".[dev]", *pins)
    run(python, "-m", "tests.warm_up")
    run(python, "-m", "pytest", "-q", "-m", "not manual and not notebook", *sys.argv[1:])
