"""Choosing among a few listed sites: by backward elimination and exchange, or where that is cheap, among all subsets.

The objective is the variance placer's: the variance of the targets that kriging from the chosen sites explains.
All of it is small, and done on the host.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..backend import HOST, HostArray
from ..linalg.basics import adjoint
from .candidates import Constraints
from .spacing import Spacing

SHORT_LIST = 600
"""The most readings in a short list."""
# All subsets are tried if their covariances have no more values than this.
_MOST_TRIED = 2**17
# Shares of the readings' mean variance, and of what is explained, that keep rounding from deciding.
_LEAST_NOISE, _LEAST_GAIN = 1e-9, 1e-9


@dataclass(frozen=True, eq=False)
class ShortList:
    """The covariance `among` (n, n) the readings, noise included, and `across` (t, n) between the targets and them.

    Each site has `probes` readings, side by side.
    """

    among: HostArray
    across: HostArray
    probes: int

    @classmethod
    def of(cls, among: HostArray, across: HostArray, noise: HostArray, probes: int) -> ShortList:
        """From the prior, with the readings in the order of `Candidates`."""
        order = np.arange(len(among)).reshape(probes, -1).T.ravel()
        among = among + np.eye(len(among)) * np.maximum(noise, _LEAST_NOISE * among.diagonal().real.mean())
        # Targets outside a focus are rows of zeros.
        across = across[across.any(axis=1)] if across.any() else across[:1]
        across = across if len(across) <= len(among) else np.asarray(np.linalg.qr(across, mode="r"))
        return cls(among[np.ix_(order, order)], across[:, order], probes)

    def best(self, greedy: HostArray, constraints: Constraints) -> HostArray:
        """As many sites as `greedy` has, and none worse. Those that exist come first, and the first to go last."""
        fixed, size = constraints.existing, len(self.among) // self.probes
        is_open = np.ones(size, bool) if constraints.allowed is None else constraints.allowed.copy()
        clashes = _clashes(constraints, size)
        is_open &= ~clashes[fixed].any(axis=0)
        free, count = np.flatnonzero(is_open), len(greedy) - len(fixed)
        if count <= 0:
            return greedy
        if math.comb(len(free), count) * (len(greedy) * self.probes) ** 2 <= _MOST_TRIED:
            picks = np.array(list(combinations(free, count)))
            picks = picks[clashes[picks[:, :, None], picks[:, None, :]].sum(axis=(1, 2)) == count]
            subsets = np.column_stack([np.tile(fixed, (len(picks), 1)), picks])
        else:
            backward = self.by_elimination(np.append(fixed, free), len(fixed))[: len(greedy)]
            new = backward[len(fixed) :]
            starts = [greedy, backward] if clashes[np.ix_(new, new)].sum() == count else [greedy]
            subsets = np.array([self._exchanged(start, len(fixed), is_open, clashes) for start in starts])
        return self.by_elimination(subsets[self.explained(subsets).argmax()], len(fixed))

    def explained(self, subsets: HostArray) -> HostArray:
        """(B,), for the sites `subsets` (B, P)."""
        rows = self._rows(subsets)
        pairs = rows[:, :, None], rows[:, None, :]
        gram = adjoint(self.across) @ self.across
        return np.linalg.solve(self.among[pairs], gram[pairs]).trace(axis1=1, axis2=2).real

    def by_elimination(self, sites: HostArray, n_fixed: int) -> HostArray:
        """The first `n_fixed` of `sites`, then the others in reverse of the order in which they are least missed."""
        (precision, weights), probes = self._kriging(sites), self.probes
        left, gone, blocks = list(range(n_fixed, len(sites))), [], self._blocks(precision)
        # The precision of those left is `precision - columns' steps`. Only its blocks and one site's part are formed.
        columns, steps = np.empty((2, *precision.shape), precision.dtype)
        for done in range(0, len(left) * probes, probes):
            losses = _explained(self._gram(weights)[left], blocks[left])
            gone.append(left.pop(int(losses.argmin())))
            own, new = slice(gone[-1] * probes, (gone[-1] + 1) * probes), slice(done, done + probes)
            rows = precision[own] - columns[:done, own].T @ steps[:done]
            columns[new] = precision[:, own].T - steps[:done, own].T @ columns[:done]
            steps[new] = np.linalg.solve(rows[:, own], rows)
            blocks = blocks - self._products(columns[new], steps[new])
            weights -= np.dot(weights[:, own], steps[new])
        return sites[[*range(n_fixed), *gone[::-1]]]

    def _exchanged(self, sites: HostArray, n_fixed: int, is_open: HostArray, clashes: HostArray) -> HostArray:
        """After the best swap of one site for another, again and again while that gains."""
        sites, size, probes = sites.copy(), len(is_open), self.probes
        for _ in range(size):
            rows, (precision, weights) = self._rows(sites), self._kriging(sites)
            slopes = precision @ self.among[rows]
            unexplained = self.across - weights @ self.among[rows]
            left = self._blocks(self.among) - self._products(self.among[:, rows].T, slopes)
            # Below, axis 0 is the site that goes, and axis 1 the site that comes.
            slopes, mixed = (
                pairs.reshape(len(sites), probes, size, probes).swapaxes(1, 2)
                for pairs in (slopes, adjoint(weights) @ unexplained)
            )
            blocks, own = self._blocks(precision)[:, None], self._gram(weights)[:, None]
            returned = np.linalg.inv(blocks) @ slopes
            cross = adjoint(mixed) @ returned
            gram = self._gram(unexplained) + cross + adjoint(cross) + adjoint(returned) @ own @ returned
            n_clashes = clashes[sites].sum(axis=0) - clashes[sites]
            is_free = is_open & (n_clashes == 0) & (np.arange(len(sites)) >= n_fixed)[:, None]
            variances = np.where(is_free[..., None, None], left + adjoint(slopes) @ returned, np.eye(probes))
            gains = np.where(is_free, _explained(gram, variances) - _explained(own, blocks), 0)
            if gains.max() <= _LEAST_GAIN * np.vdot(weights, self.across[:, rows]).real:
                break
            goes, comes = np.unravel_index(gains.argmax(), gains.shape)
            sites[goes] = comes
        return sites

    def _kriging(self, sites: HostArray) -> tuple[HostArray, HostArray]:
        """The inverse covariance of the readings at `sites`, and the targets' weights on those."""
        rows = self._rows(sites)
        precision = np.linalg.inv(self.among[np.ix_(rows, rows)])
        return precision, self.across[:, rows] @ precision

    def _rows(self, sites: HostArray) -> HostArray:
        return (sites[..., None] * self.probes + np.arange(self.probes)).reshape(*sites.shape[:-1], -1)

    def _blocks(self, matrix: HostArray) -> HostArray:
        """Each site's block of the diagonal."""
        count = len(matrix) // self.probes
        return np.einsum("iaib->iab", matrix.reshape(count, self.probes, count, self.probes))

    def _gram(self, columns: HostArray) -> HostArray:
        """That of each site's columns."""
        return self._products(columns.conj(), columns)

    def _products(self, left: HostArray, right: HostArray) -> HostArray:
        """Each site's block of the diagonal of `left.T @ right`."""
        shape = len(left), -1, self.probes
        return np.einsum("tia,tib->iab", left.reshape(shape), right.reshape(shape))


def _explained(gram: HostArray, covariance: HostArray) -> HostArray:
    """trace(covariance^-1 gram), for stacks of both."""
    if gram.shape[-1] == 1:
        return (gram / covariance)[..., 0, 0].real
    return np.linalg.solve(covariance, gram).trace(axis1=-2, axis2=-1).real


def _clashes(constraints: Constraints, size: int) -> HostArray:
    """(S, S): whether two sites cannot both be chosen. Each clashes with itself."""
    if not constraints.min_distance:
        return np.eye(size, dtype=bool)
    spacing = Spacing(constraints, HOST)
    return np.array([spacing.too_near(site)[1] for site in range(size)])
