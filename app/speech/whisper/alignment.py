"""When each token was said, from where the decoder attended as it chose that token."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_REACH = 3  # Of the median filter, in steps.


def starts_of(attention: NDArray[Any]) -> list[int]:
    """`attention` is by token, head and step."""
    shares = attention / (attention.sum(axis=2, keepdims=True) + 1e-30)
    standard = (shares - shares.mean(axis=0)) / (shares.std(axis=0) + 1e-12)
    nearby = sliding_window_view(np.pad(standard, ((0, 0), (0, 0), (_REACH, _REACH)), "reflect"), 2 * _REACH + 1, 2)
    return cheapest_path(-np.sort(nearby)[..., _REACH].mean(axis=1, dtype=np.float64))


def cheapest_path(costs: NDArray[Any]) -> list[int]:
    """Dynamic time warping from corner to corner: the column at which the path enters each row."""
    totals, entries = [costs[0].cumsum()], []
    for row in costs[1:]:
        above, along = totals[-1], row.cumsum()
        # With the row's running sum taken out, the best place to have entered it is a running minimum.
        entries.append(np.minimum(above, np.append(np.inf, above[:-1])) - (along - row))
        totals.append(along + np.minimum.accumulate(entries[-1]))
    starts, column = [], costs.shape[1] - 1
    for entry, above in zip(entries[::-1], totals[-2::-1], strict=True):
        starts.append(start := int(entry[: column + 1].argmin()))
        column = start - 1 if start and above[start - 1] <= above[start] else start
    return [0, *reversed(starts)]
