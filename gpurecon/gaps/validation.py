"""Choosing the blend and fitting the error model, on the values that the folds hid."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..backend import Array, HostArray, Matrix, Runner, backend_of, compress, namespace, take, to_host
from ..linalg.basics import cast
from .adjacent import Adjacent, Autocorrelation, remoteness
from .blend import MODES_ALONE, Blend, Evidence
from .pyramid import Pyramid
from .regression import GapRegression, PointFits
from .variance import ErrorModel, Surroundings, point_terms

# The values in all the snapshots that are filled in a trial, and the hidden ones among them that are scored.
_MOST_VALUES, _MOST_SCORED = 2**20, 2**15
_DAMPING, _OTHER_DAMPINGS = 0.05, (0.01, 0.3, 2.0)
# A dearer blend must lower the loss by this share, and by more where few values tell.
_GAIN = 0.01
# An error counts by its square up to this many times the median, and by its size beyond (Huber's loss).
_OUTLIER = 6
# Values at which the modes are trusted less say little of the blend and its errors.
_TRUSTED = 0.3


@dataclass(frozen=True, eq=False)
class HiddenValues:
    """Some snapshots of one fold. `where` are the flat positions in them of the hidden values that are scored."""

    evidence: Evidence
    remoteness: Array
    where: Array
    truth: HostArray
    """Those values' anomalies."""
    means: HostArray
    points: HostArray
    """Their points' terms of the error model."""

    def at(self, is_kept: HostArray) -> HiddenValues:
        return replace(self, where=compress(self.where, is_kept), truth=self.truth[is_kept])

    def at_hidden(self, values: Array) -> HostArray:
        xp = namespace(values)
        return to_host(take(xp.reshape(xp.broadcast_to(values, self.evidence.seen.shape), (-1,)), self.where))


def trials_of(
    values: Array,
    hidden: HostArray,
    folds: list[GapRegression],
    times: HostArray,
    correlation: Autocorrelation,
    pyramid: Pyramid | None,
    rng: np.random.Generator,
) -> list[HiddenValues]:
    """`values` (n, m) are at `times`, and each of the `folds` has its `hidden` ones (F, n, m)."""
    xp, backend, trials = namespace(values), backend_of(values), []
    for is_hidden, regression in zip(hidden, folds, strict=True):
        columns = rng.permutation(np.flatnonzero(is_hidden.any(axis=0)))
        columns = np.sort(columns[: _MOST_VALUES // (len(is_hidden) * len(folds)) + 1])
        if not len(columns):
            continue
        given = xp.where(backend.asarray(is_hidden), xp.nan, values)
        fits = PointFits(*Runner.beside(given).run(regression.fit, Matrix.wrap(given), combine=["join"] * 4))
        adjacent = Adjacent.of(times, np.count_nonzero(to_host(~xp.isnan(given)), axis=0), correlation)
        evidence = Evidence.of(lambda some: take(given, some, axis=1), columns, regression, fits, adjacent, pyramid)  # noqa: B023
        where = np.sort(rng.permutation(np.flatnonzero(is_hidden[:, columns]))[: _MOST_SCORED // len(folds)])
        rows = where // len(columns)
        means = to_host(fits.mean)[rows]
        truth = (to_host(take(values, columns, axis=1)).ravel()[where] - means) / regression.scale
        remote = cast(take(remoteness(xp.isnan(given).mT, times), columns).mT, evidence.seen.dtype)
        terms = to_host(point_terms(fits, pyramid))[rows]
        trials.append(HiddenValues(evidence, remote, backend.asarray(where), truth, means, terms))
    return trials


def best_blend(trials: list[HiddenValues]) -> Blend:
    """The modes alone, or with the adjacent snapshots, or with the neighbours in space as well."""
    trials = [trial.at(trial.at_hidden(trial.evidence.trust) > _TRUSTED) for trial in trials]
    best, least = MODES_ALONE, _errors(trials, MODES_ALONE)
    for damping in (None, _DAMPING)[: 1 + (trials[0].evidence.pyramid is not None)] if len(least) else ():
        blend, errors, n_terms = _fitted(trials, damping)
        for other in _OTHER_DAMPINGS if damping else ():
            tried = _errors(trials, replace(blend, damping=other))
            if _is_better(tried, errors, 0):
                blend, errors = replace(blend, damping=other), tried
        if _is_better(errors, least, _GAIN + 4 * n_terms / len(errors)):
            best, least = blend, errors
    return best


def error_model(trials: list[HiddenValues], blend: Blend) -> tuple[ErrorModel, HostArray, HostArray]:
    """Also the errors (m, 1) of the hidden values, and the variances that it gives them."""
    found = []
    for trial in trials:
        estimate = trial.evidence.estimate(blend)
        gaps = Surroundings.of(trial.evidence, blend, estimate, trial.remoteness)
        found.append([trial.at_hidden(estimate) - trial.truth, *map(trial.at_hidden, gaps)])
    errors, *rest = (np.concatenate(arrays)[:, None] for arrays in zip(*found, strict=True))
    points, gaps = np.concatenate([trial.points for trial in trials]), Surroundings(*rest)
    model, rows = ErrorModel.untried(), np.flatnonzero(gaps.trust > _TRUSTED)
    if len(rows):
        squares = np.abs(errors[rows]).astype(float) ** 2
        model = ErrorModel.of(squares, points[rows], Surroundings(*(array[rows] for array in gaps)))
    return model, errors, model.variance(points, gaps)


def _errors(trials: list[HiddenValues], blend: Blend) -> HostArray:
    return np.concatenate([trial.at_hidden(trial.evidence.estimate(blend)) - trial.truth for trial in trials])


def _fitted(trials: list[HiddenValues], damping: float | None) -> tuple[Blend, HostArray, int]:
    """The weights of least loss, by reweighted least squares; their errors; and how many were free."""
    start = _errors(trials, replace(MODES_ALONE, damping=damping))
    found = [[(change, trial.at_hidden(term)) for change, term in trial.evidence.terms(damping)] for trial in trials]
    changes = np.array([change for change, _ in found[0]])
    terms = np.concatenate([np.stack([term for _, term in of_trial], axis=1) for of_trial in found])
    terms, errors = terms.astype(np.result_type(terms, float)), start
    for _ in range(4):
        weighted = terms.conj().T / np.maximum(np.abs(errors), _threshold(errors))
        gram = (weighted @ terms).real
        # The terms are much alike. A little ridge keeps their weights from growing large and cancelling.
        steps = -np.linalg.lstsq(gram + 1e-4 * np.diag(gram.diagonal()), (weighted @ start).real)[0]
        errors = start + terms @ steps
    return Blend(MODES_ALONE.weights + np.tensordot(steps, changes, 1), damping), errors, len(steps)


def _threshold(errors: HostArray) -> float:
    return _OUTLIER * float(np.median(np.abs(errors))) + 1e-30


def _is_better(errors: HostArray, others: HostArray, gain: float) -> bool:
    sizes, threshold = np.abs(np.stack([errors, others])), _threshold(others)
    inner = np.minimum(sizes, threshold)
    loss, other_loss = np.sum(inner * (2 * sizes - inner), axis=1)
    return bool(loss < (1 - gain) * other_loss)
