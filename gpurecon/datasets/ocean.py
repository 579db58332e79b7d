"""A synthetic ocean of the size and spectrum of a year of daily sea surface temperature."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..backend import HOST, HostArray, Runner
from ..checks import check_count

_WAVES = (14, 22)
_PATTERNS = 256
_MEAN, _SPREAD, _NOISE_SHARE = 290.0, 2.0, 0.0028


def synthetic_ocean(
    n_points: int = 691_150, n_snapshots: int = 365, *, seed: int = 0, dtype: Any = np.float32
) -> HostArray:
    """Smooth patterns with a seasonal cycle, white noise and a mean near 290, as (points, snapshots).

    The points are the first `n_points` of a grid twice as wide as tall, row by row. At the default size
    K95 is near 9 and K99 near 66, as for NOAA's daily temperatures of 2018.

    Examples
    --------
    >>> X = synthetic_ocean(2000, 100)
    >>> X.shape, round(float(X.mean()))
    ((2000, 100), 290)
    """
    n_points, n_snapshots = check_count(n_points, "n_points"), check_count(n_snapshots, "n_snapshots")
    width = math.ceil(math.sqrt(2 * n_points))
    height = math.ceil(n_points / width)
    across, along = (
        np.sqrt(2) * np.sin(np.pi * np.outer((np.arange(size) + 0.5) / size, np.arange(1, waves + 1)))
        for size, waves in zip((height, width), _WAVES, strict=True)
    )
    amplitudes = _amplitudes(np.random.default_rng(seed), n_snapshots)
    mean = _MEAN + 8 * np.cos(2 * np.pi * ((np.arange(height) + 0.5) / height - 0.5))
    field = np.empty((n_points, n_snapshots), dtype)

    def draw(rows: slice) -> None:
        for row in range(rows.start, min(rows.stop, height)):
            line = field[row * width : (row + 1) * width]
            noise = np.random.default_rng([seed, row]).standard_normal(line.shape, np.float32)
            smooth = along[: len(line)] @ np.tensordot(across[row], amplitudes, axes=1)
            line[:] = smooth + mean[row] + noise * (_SPREAD * _NOISE_SHARE**0.5)

    for _ in Runner.on(HOST).each(draw, [slice(row, row + 16) for row in range(0, height, 16)]):
        pass
    return field


def _amplitudes(generator: np.random.Generator, n_snapshots: int) -> HostArray:
    """Each wave's amplitude in time, (waves across, waves along, snapshots). Finer patterns have less energy."""
    count = max(1, min(_PATTERNS, n_snapshots - 1))
    shares = np.concatenate([[0.78, 0.078], 0.211 * np.arange(3, _PATTERNS + 1) ** -1.75])[:count]

    series = generator.normal(size=(n_snapshots, count + 2))
    for time in range(1, n_snapshots):
        series[time] += 0.5 * series[time - 1]
    season = 2 * np.pi * np.arange(n_snapshots) / 365
    series[:, 0], series[:, 1], series[:, 2] = 1, np.cos(season), np.sin(season)
    series = np.linalg.qr(series)[0][:, 1 : count + 1] * n_snapshots**0.5

    fineness = np.hypot(*np.meshgrid(*(np.arange(1, waves + 1) / waves for waves in _WAVES), indexing="ij")).ravel()
    rank = np.argsort(np.argsort(fineness))
    band = np.exp(-np.abs(rank[:, None] - np.arange(count)) / (5 + 0.3 * np.arange(count)))
    patterns = np.linalg.qr(band * generator.normal(size=band.shape))[0] * (_SPREAD * np.sqrt(shares))
    return (patterns[:, : series.shape[1]] @ series.T).reshape(*_WAVES, n_snapshots)
