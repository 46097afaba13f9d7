"""Compiled code. `traffic`, `models` and `neighbours` mirror highway-env; both engines call the rest."""
