"""Cross-validation of a record with gaps."""

import numpy as np
import pytest

import gpurecon as gr
from gpurecon.api.fit import fit_model
from gpurecon.api.options import Options
from gpurecon.training.prepare import opened
from tests.fields_for_tests import smooth


@pytest.fixture
def gappy(rng):
    field, x = smooth(rng, 500, 260, length=0.02, noise=0.2)
    return np.where(rng.random((500, 60)) < 0.5, np.nan, field[:, :60]), field[:, 60:], x


def test_the_figures_hold_for_sensors_that_are_all_up(gappy, put):
    train, test, x = gappy
    model = gr.fit(put(train), 15, coords=x)
    assert model.expected_rmse == pytest.approx(model.score(put(test)).rmse, rel=0.12)


def test_a_fold_learns_nothing_from_what_it_holds_out(gappy, rng):
    train, _, x = gappy
    options, parts = Options(n_sensors=4, existing=[5, 99, 200, 400], coords=x), []
    for data in (train, train + np.pad(0.2 * rng.normal(size=(500, 20)), ((0, 0), (0, 40)))):
        with opened(data, options, options.demand) as (snapshots, runner):
            problem = fit_model(snapshots, runner, options)[1]
        refilling = problem.validation.refilling
        object.__setattr__(refilling, "gap_model", parts[0][0] if parts else refilling.gap_model)
        refilling._regressions.clear()
        refilling._refilled.clear()
        trial = problem.validation.trials(problem.design(4).sensors)[0].refilled(refilling)
        parts.append((refilling.gap_model, trial.split.anomalies(), trial.split.fold.training(trial.targets.values)))
        np.testing.assert_array_equal(np.isnan(trial.split.held_out_readings()), np.isnan(data[[5, 99, 200, 400], :20]))
    for before, after in zip(parts[0][1:], parts[1][1:], strict=True):
        np.testing.assert_allclose(before, after, atol=1e-6)


def test_the_figures_hold_for_a_long_record(rng):
    modes = rng.normal(size=(200, 30)) / np.arange(1, 31) ** 0.7
    field = modes @ rng.normal(size=(30, 6000)) + 0.2 * rng.normal(size=(200, 6000))
    model = gr.fit(np.where(rng.random((200, 5000)) < 0.4, np.nan, field[:, :5000]), 10, time_axis=1)
    assert model.expected_rmse == pytest.approx(model.score(field[:, 5000:]).rmse, rel=0.12)
