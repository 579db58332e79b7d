"""Regularised discriminant analysis (Friedman, 1989) on the sensors' readings, which are few and stay on the host."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from ..backend import HostArray, one_blas_thread
from .classes import Classes

_FOLDS = 5
# In order of preference where validation cannot tell them apart: the most cautious first.
_POOLED_SAMPLES = (1e6, 300.0, 30.0, 3.0, 0.3)
_NUGGETS = (0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-4, 1e-6)


@dataclass(frozen=True, eq=False)
class Discriminant:
    """A Gaussian for each class, for (readings - centre) / scale: `means` (C, P) and `covariances` (C, P, P)."""

    centre: HostArray
    scale: HostArray
    log_priors: HostArray
    means: HostArray
    covariances: HostArray

    @classmethod
    def of(cls, classes: Classes, noise: HostArray, pooled_samples: float, nugget: float) -> Discriminant:
        """`nugget` is the share of each sensor's variance that is added to the diagonal, beside the `noise`."""
        sensors = np.arange(len(noise))
        covariances = np.tensordot(classes.pooling(pooled_samples), classes.among(sensors), axes=1)
        covariances += np.diag(nugget + (noise / classes.scale) ** 2)
        return cls(classes.centre, classes.scale, np.log(classes.counts), classes.means, covariances)

    @classmethod
    def tuned(cls, readings: HostArray, labels: HostArray, noise: HostArray) -> tuple[Discriminant, float]:
        """With the pooling and the nugget that cross-validation prefers, and its summed Brier score.

        That is the squared error of the probabilities: 2 for each sample that is confidently wrong.
        """
        readings, settings = readings.astype(float), list(product(_POOLED_SAMPLES, _NUGGETS))
        noisy = readings + noise * np.random.default_rng(0).standard_normal(readings.shape)
        folds, losses = _folds(labels), np.zeros(len(settings))
        with one_blas_thread():
            for fold in np.unique(folds[folds >= 0]):
                is_held = folds == fold
                classes = Classes.of(readings[~is_held], labels[~is_held])
                truth = labels[is_held, None] == np.arange(len(classes.counts))
                for number, setting in enumerate(settings):
                    log_joint = cls.of(classes, noise, *setting).log_joint(noisy[is_held])
                    losses[number] += np.sum((softmax(log_joint, axis=1) - truth) ** 2)
        # A gain of a hundredth of one sample is no evidence.
        best = np.argmax(losses <= losses.min() + 0.01)
        return cls.of(Classes.of(readings, labels), noise, *settings[best]), float(losses[best])

    def log_joint(self, readings: HostArray) -> HostArray:
        """(T, C): log prior + log likelihood of `readings` (T, P), but for a constant. NaN is marginalised out."""
        values, result = (readings - self.centre) / self.scale, np.empty((len(readings), len(self.means)))
        is_read = ~np.isnan(values)
        patterns, groups = (is_read[:1], 0) if is_read.all() else np.unique(is_read, axis=0, return_inverse=True)
        for group, sensors in enumerate(patterns):
            rows = np.broadcast_to(groups == group, len(values))
            factors, read = np.linalg.cholesky(self.covariances[:, sensors][:, :, sensors]), values[rows][:, sensors]
            for label, whitening in enumerate(np.linalg.inv(factors)):
                whitened = (read - self.means[label, sensors]) @ whitening.T
                result[rows, label] = np.log(whitening.diagonal()).sum() - np.vecdot(whitened, whitened) / 2
        return result + self.log_priors


def _folds(labels: HostArray) -> HostArray:
    """Each class is cut into stretches, as neighbours in time are alike. The only sample of a class is in none, -1."""
    folds = np.full(len(labels), -1)
    for label, count in enumerate(np.bincount(labels)):
        if count > 1:
            folds[labels == label] = np.arange(count) * _FOLDS // count
    return folds
