"""Tikhonov least squares, and the minimum-norm solution where sensors are fewer than modes."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..backend import Array, Axis, HostArray, backend_of, namespace, small_algebra, take, to_host
from ..linalg.basics import adjoint, cast
from ..linalg.batched import factor_each, solve_each
from ..linalg.decompose import svd
from ..linalg.masked import unique_columns
from ..linalg.rank import TINY

# A snapshot's own system is trusted down to this share of the largest precision; below it, an SVD decides.
_TRUSTED = 1e-6
_BATCH_VALUES = 2**24
# From this many snapshots for each pattern of outages on, a system is solved once for all of them.
_LONG_OUTAGE = 8


def l2(sensing: Array, *, alpha: float | None = None, noise: Array | None = None, epsilon: float) -> Ridge:
    return Ridge(sensing, noise, epsilon, relative=alpha or 0.0)


class Ridge:
    """Minimises |y - T a|^2 + penalty |a|^2 for a sensing matrix T (P, K), factored once for all snapshots.

    Each row of y - T a is divided by its `noise` (P,), if given. The penalty is `absolute` plus `relative` times
    the largest squared singular value. Singular values within the data's relative precision `epsilon` are zero.
    """

    def __init__(
        self, sensing: Array, noise: Array | None, epsilon: float, *, relative: float = 0.0, absolute: float = 0.0
    ) -> None:
        xp = namespace(sensing)
        loudest = 0.0 if noise is None else float(xp.max(noise))
        # Rows are weighted relative to the noisiest; an exact reading among noisy ones just counts far more.
        self._trust = loudest / xp.maximum(noise, 1e-6 * loudest)[:, None] if loudest else None
        self._sensing = sensing if self._trust is None else sensing * self._trust
        self._left, self._values, right = svd(self._sensing, absolute * loudest**2)
        largest = float(self._values[0])
        self._penalty = absolute * loudest**2 + relative * largest**2
        self._cutoff = epsilon * max(sensing.shape) ** 0.5 * largest
        self._gain = (adjoint(right) * self._filter(self._values)) @ adjoint(self._left)

    def __call__(self, readings: Array) -> Array:
        """(P, T) readings to (K, T) coefficients. A snapshot with NaN readings is solved from its other ones."""
        xp = namespace(readings)
        readings = readings if self._trust is None else readings * self._trust
        is_down = xp.isnan(readings)
        if not bool(xp.any(is_down)):
            with small_algebra(readings):
                return self._gain @ readings
        known = xp.where(is_down, 0, readings)
        masks, which = unique_columns(to_host(is_down))
        step = max(1, _BATCH_VALUES // (self._sensing.shape[0] * max(self._sensing.shape)))
        # A batch holds whole outages, so that each is solved once. A long one takes no more room than a short one.
        batches = (np.cumsum(np.minimum(np.bincount(which), _LONG_OUTAGE)) - 1) // step
        parts, order = [], np.argsort(which, kind="stable")
        for times in np.split(order, np.flatnonzero(np.diff(batches[which[order]])) + 1):
            used, local = np.unique(which[times], return_inverse=True)
            is_long = len(times) >= min(_LONG_OUTAGE * len(used), step + _LONG_OUTAGE)
            parts.append(self._solve_masked(take(known, times, axis=1), masks[used], local, is_long=is_long))
        return take(xp.concat(parts, axis=1), np.argsort(order), axis=1)

    def _gains_without(self, masks: HostArray) -> Array:
        """(B, K, P): the gain with the sensors of each of `masks` (B, P) down."""
        backend = backend_of(self._sensing)
        is_up = backend.asarray(~masks, self._sensing.dtype)
        left, values, right = factor_each("svd", self._sensing * is_up[:, :, None], full_matrices=False)
        return (adjoint(right) * self._filter(values)[:, None, :]) @ adjoint(left) * is_up[:, None, :]

    def _filter(self, values: Array) -> Array:
        xp = namespace(values)
        is_kept = values > self._cutoff
        return xp.where(is_kept, values, 0.0) / xp.where(is_kept, values * values + self._penalty, 1.0)

    @cached_property
    def _precision(self) -> Array:
        """(T T' + penalty I)^-1, scaled to a largest eigenvalue of one, which has a limit at no penalty."""
        backend, (n_sensors, rank) = backend_of(self._sensing), self._left.shape
        variances = backend.xp.where(self._values > self._cutoff, self._values**2, 0.0) + self._penalty + TINY
        if n_sensors == rank:
            return (self._left * (variances[-1] / variances)) @ adjoint(self._left)
        shrink = 1 - (self._penalty + TINY) / variances
        return backend.eye(n_sensors, self._left.dtype) - (self._left * shrink) @ adjoint(self._left)

    def _solve_masked(self, known: Array, masks: HostArray, which: HostArray, *, is_long: bool) -> Array:
        """Replace each missing reading by what the others predict for it, which leaves the solution as it is.

        With the precision L, that is L_mm y_m = -L_mo y_o: a system of the size of what is missing.
        `which` (T,) rises, and gives the mask of each snapshot. If it `is_long`, each outage has a product of its own.
        """
        backend = backend_of(known)
        xp, n_sensors, most = backend.xp, masks.shape[1], max(1, int(masks.sum(axis=1).max()))
        down = np.argsort(~masks, axis=1, kind="stable")[:, :most]
        is_real = np.take_along_axis(masks, down, axis=1)
        # (B, d, P): one unit row for each sensor that is down, and zero rows to fill the batch.
        picks = backend.asarray((down[:, :, None] == np.arange(n_sensors)) & is_real[:, :, None], known.dtype)
        precision = self._precision
        identity = backend.eye(most, known.dtype)
        rows = backend.xp.reshape(take(precision, down.ravel()), picks.shape) * backend.asarray(
            is_real[:, :, None], known.dtype
        )
        systems = rows @ picks.mT + identity * backend.asarray(~is_real[:, None, :], known.dtype)
        is_sound = factor_each("eigvalsh", systems)[:, 0] > _TRUSTED
        systems = xp.where(is_sound[:, None, None], systems, identity)
        if is_long:
            solved, parts = solve_each(systems, rows), Axis.of(np.bincount(which).tolist()).parts
            each = [picks[n, ...].mT @ (solved[n, ...] @ known[:, part]) for n, part in enumerate(parts)]
            replaced = xp.concat(each, axis=1)
        else:
            picks = take(picks, which)
            missing = solve_each(take(systems, which), picks @ (precision @ known).mT[:, :, None])
            replaced = (picks.mT @ missing)[:, :, 0].mT
        coefficients = self._gain @ (known - replaced)

        unsound = np.flatnonzero(~to_host(is_sound))
        if not len(unsound):
            return coefficients
        gains = cast(self._gains_without(masks[unsound]), coefficients.dtype)
        if is_long:
            for number, mask in enumerate(unsound.tolist()):
                coefficients[:, parts[mask]] = gains[number, ...] @ known[:, parts[mask]]
            return coefficients
        direct = (take(gains, np.searchsorted(unsound[:-1], which)) @ known.mT[:, :, None])[:, :, 0].mT
        return xp.where(take(is_sound, which), coefficients, direct)
