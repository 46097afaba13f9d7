"""What several test folders share."""

import os

import pytest

os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # pytest runs one process on each core


@pytest.fixture
def staged():
    """Makes a scenario from a fixed cast and script."""
    from jfenv import Scenario

    def make(*cast, script=None, **options):
        moves = None if script is None else lambda p, t: script(t)
        return Scenario(
            name="staged", parameters={}, cast=lambda p, lanes, draws: cast, script=moves, **options
        )

    return make
