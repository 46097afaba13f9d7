"""Durations and dates, as the seconds that windows are in."""

from datetime import date, timedelta
from typing import Any

import numpy as np


def time_of(signals: Any) -> Any:
    """The entry called `time`, or else a DataFrame's index if that holds times, or else None."""
    if "time" in signals:
        return signals["time"]
    if hasattr(signals, "columns") and hasattr(signals, "index"):
        index = signals.index
        return index if index.name == "time" or index.dtype.kind in "mM" else None
    return None


def in_seconds(values: Any, is_clock: bool = False) -> np.ndarray:
    """An array with durations in seconds, and masked values NaN. A clock's dates count from its first."""
    array = np.asarray(values)
    if array.dtype.kind == "O" and array.size and isinstance(array.flat[0], date | timedelta):
        import pandas as pd

        flat = array.ravel()
        is_date = isinstance(flat[0], date)
        times = pd.to_datetime(flat, utc=True).tz_localize(None) if is_date else pd.to_timedelta(flat)
        array = times.to_numpy().reshape(array.shape)
    if array.dtype.kind == "M" and is_clock:
        array = array - array.flat[:1]
    if array.dtype.kind == "m":
        array = np.asarray(array / np.timedelta64(1, "s"))
    if np.ma.isMaskedArray(values) and array.dtype.kind != "M":
        return np.where(np.ma.getmaskarray(values), np.nan, array)
    return array
