"""Limits that the study's settings share, apart from NumPy so that `--help` stays quick."""

MAX_CONTROL_POINTS = 64
