"""docs/architecture.md's promise: a placer, a solver or an estimator is its code and one entry in a table."""

import inspect
from dataclasses import dataclass, fields

import numpy as np
import pytest

import gpurecon as gr
from gpurecon.api.options import Options
from gpurecon.estimators import ESTIMATORS, Estimator, Fitted, solver_options
from gpurecon.estimators.patterns import Combinations
from gpurecon.placers import PLACERS, Placer
from gpurecon.placers.picker import each_basis, in_order
from gpurecon.solvers import SOLVERS
from gpurecon.solvers.entries import Option, Solver, direct
from tests import naive
from tests.fields_for_tests import smooth


def loudest(candidates, constraints, count):
    if candidates.batch:
        return each_basis(loudest, candidates, constraints, count)
    return in_order(np.argsort(-(candidates.std**2 @ candidates.modes**2)), constraints, count)


def damped(sensing, readings, *, damping):
    return damping * np.linalg.lstsq(sensing, readings)[0]


@dataclass(frozen=True, eq=False)
class FittedAnalogues(Fitted):
    library: np.ndarray
    analogues: int

    def solve(self, readings):
        distances = np.nansum((self.library[:, :, None] - readings[:, None, :]) ** 2, axis=0)
        return (distances.argsort(axis=0).argsort(axis=0) < self.analogues) / self.analogues


@dataclass(frozen=True, eq=False, kw_only=True)
class Analogues(Estimator):
    """The mean of the training snapshots whose readings were nearest."""

    fitted_type = FittedAnalogues
    options = {"analogues": Option(int, "How many snapshots to average.", default=3, least=1)}  # noqa: RUF012

    def fit(self, split):
        fold = split.fold
        snapshots = fold.training(np.eye(fold.n_times) - 1 / fold.n_times)[:, fold.is_train]
        return FittedAnalogues(split.sensors.values @ snapshots, self.values["analogues"]), Combinations(snapshots)


def nearest(count):
    def estimate(train, sensors, readings):
        distances = ((train[sensors][:, :, None] - readings[:, None, :]) ** 2).sum(axis=0)
        return train[:, distances.argsort(axis=0)[:count]].mean(axis=1)

    return estimate


@pytest.fixture
def X(gpurecon, rng, monkeypatch, no_report):
    monkeypatch.setitem(PLACERS, "loudest", Placer(loudest, "all", has_gain=False))
    monkeypatch.setitem(SOLVERS, "damped", Solver(direct(damped), {"damping": Option(float, "A factor.", default=0.9)}))
    monkeypatch.setitem(ESTIMATORS, "analogues", Analogues())
    np.save("X.npy", values := smooth(rng, 90, 30)[0])
    return values


def in_every_way(gpurecon, X, flags, **options):
    """The model from `fit`, from its file, and from the command."""
    model = gr.fit(X, 8, **options)
    model.save("saved.npz")
    gpurecon.json(f"place X.npy --time-axis 1 --sensors 8 --out plan --device cpu {flags}")
    return model, gr.load("saved.npz"), gr.load("plan/model.npz")


def rebuilt(model, X):
    field = model.predict(X[model.sensors])
    return np.asarray(field)


def test_a_new_placer(gpurecon, X):
    for model in in_every_way(gpurecon, X, "--placer loudest", placer="loudest"):
        assert model.sensors.tolist() == np.argsort(-X.var(axis=1))[:8].tolist()
        assert "by loudest" in repr(model)


def test_a_new_solver_with_an_option(gpurecon, X):
    mean = X.mean(axis=1, keepdims=True)
    plain = rebuilt(gr.fit(X, 8, solver="l2"), X) - mean
    for model in in_every_way(gpurecon, X, "--solver damped --damping 0.5", solver="damped", damping=0.5):
        assert model.summary.n_modes == 4
        np.testing.assert_allclose(rebuilt(model, X) - mean, 0.5 * plain, atol=1e-9)
    np.testing.assert_allclose(rebuilt(gr.fit(X, 8, solver="damped"), X) - mean, 0.9 * plain, atol=1e-9)
    with pytest.raises(ValueError, match=r"solver 'l2' takes no damping.*'damped'"):
        gr.fit(X, 8, solver="l2", damping=0.5)
    assert "takes no --damping" in gpurecon.refusal("place X.npy --time-axis 1 --out other --damping 0.5")


def test_a_new_estimator(gpurecon, X):
    for model in in_every_way(gpurecon, X, "--solver analogues --analogues 2", solver="analogues", analogues=2):
        np.testing.assert_allclose(rebuilt(model, X), nearest(2)(X, model.sensors, X[model.sensors]))
    model = gr.fit(X, 8, existing=model.sensors, solver="analogues")
    assert model.expected_rmse == pytest.approx(naive.rmse(X, nearest(3), model.sensors))


@pytest.mark.parametrize("call", [gr.fit, gr.reconstruct])
def test_signatures_show_every_option_with_its_default(call):
    shown = {name: parameter.default for name, parameter in inspect.signature(call).parameters.items()}
    declared = {entry.name: entry.default for entry in fields(Options) if entry.name != "of_solver"}
    assert (declared | dict.fromkeys(solver_options())).items() <= shown.items()
