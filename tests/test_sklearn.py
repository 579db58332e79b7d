"""The scikit-learn estimators, against scikit-learn's own checks, brute force, SciPy and PySensors."""

import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

pd = pytest.importorskip("pandas")
pytest.importorskip("sklearn")

from sklearn.datasets import load_digits  # noqa: E402
from sklearn.model_selection import GridSearchCV, train_test_split  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402
from sklearn.utils.estimator_checks import parametrize_with_checks  # noqa: E402

import gpurecon as gr  # noqa: E402
from gpurecon.backend import to_host  # noqa: E402
from gpurecon.placers import Constraints  # noqa: E402
from gpurecon.sklearn import SensorClassifier, SensorSelector, separation  # noqa: E402
from gpurecon.sklearn.classes import Classes  # noqa: E402


@pytest.fixture(scope="module")
def ocean():
    return gr.datasets.synthetic_ocean(400, 120).T


@pytest.fixture
def regimes(rng):
    """Three classes that differ in mean and in covariance, on 30 correlated features."""
    y = rng.permutation(np.repeat([0, 1, 2], [80, 100, 120]))
    mixing, means = rng.normal(size=(3, 5, 30)), rng.normal(size=(3, 30))
    return (rng.normal(size=(300, 1, 5)) @ mixing[y])[:, 0] + means[y] + 0.3 * rng.normal(size=(300, 30)), y


@parametrize_with_checks([SensorSelector(), SensorSelector(2), SensorClassifier(), SensorClassifier(2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_imported_on_use_and_a_missing_library_names_the_extra():
    script = "import sys, gpurecon; {}; print(gpurecon.sklearn.SensorSelector(3))"
    present, absent = (
        subprocess.run([sys.executable, "-c", script.format(step)], capture_output=True, text=True)
        for step in ("assert 'sklearn' not in sys.modules", "sys.modules['sklearn'] = None")
    )
    assert present.stdout == "SensorSelector(n_sensors=3)\n"
    assert "ImportError: gpurecon.sklearn needs gpurecon[sklearn]" in absent.stderr
    assert not hasattr(gr, "scikit")


def test_the_selector_is_fit_with_samples_in_rows(ocean):
    X = ocean.copy()
    X[:, :40] = np.nan
    options = {"allowed": np.arange(400) % 2 == 0, "existing": [301], "noise": 0.05}
    selector, model = SensorSelector(6, **options).fit(X[:100]), gr.fit(X[:100], 6, time_axis=0, **options)
    readings = selector.transform(X[100:])
    np.testing.assert_array_equal(selector.get_support(indices=True), np.sort(model.sensors))
    np.testing.assert_array_equal(readings, X[100:, selector.sensors_])
    np.testing.assert_allclose(field := selector.inverse_transform(readings), model.predict(X[100:, model.sensors].T))
    assert selector.score(X[100:]) == pytest.approx(-np.sqrt(np.nanmean((field - X[100:]) ** 2)), rel=1e-4)


def test_the_selector_outlives_its_training_data(ocean):
    X = ocean.copy()
    selector = SensorSelector(4).fit(X)
    X[:] = 0
    assert selector.score(ocean) == pytest.approx(SensorSelector(4).fit(ocean).score(ocean))


def test_searches_and_pipelines(ocean, regimes):
    search = GridSearchCV(make_pipeline(StandardScaler(), SensorSelector()), {"sensorselector__n_sensors": [1, 12]})
    assert search.fit(ocean).best_params_ == {"sensorselector__n_sensors": 12}
    assert search.inverse_transform(search.transform(ocean)).shape == ocean.shape
    search = GridSearchCV(SensorClassifier(), {"n_sensors": [1, 8]}, cv=3).fit(*regimes)
    assert search.best_params_ == {"n_sensors": 8}
    assert search.best_score_ > 0.97


def test_named_readings_are_matched_by_name(regimes):
    table = pd.DataFrame(regimes[0]).add_prefix("probe")
    selector, classifier = SensorSelector(3).fit(table), SensorClassifier(3).fit(table, regimes[1])
    for estimator, use in ((selector, selector.inverse_transform), (classifier, classifier.predict_proba)):
        names = list(estimator.get_feature_names_out())
        assert names == [f"probe{sensor}" for sensor in estimator.sensors_]
        np.testing.assert_array_equal(use(table[names[::-1]]), use(estimator.transform(table)))
        with pytest.raises(ValueError, match="the sensors' columns"):
            use(table[names].add_suffix("x"))


def bhattacharyya_bound(X, y, sensors):
    parts = [X[y == label][:, sensors] for label in np.unique(y)]
    scatters = [(len(part) - 1) * np.atleast_2d(np.cov(part.T)) for part in parts]
    pooled, means = sum(scatters) / (len(X) - len(parts)), np.array([part.mean(axis=0) for part in parts])
    nugget = 0.01 * np.diag(means.var(axis=0) + np.mean([part.var(axis=0, ddof=1) for part in parts], axis=0))
    covariances = [(scatter + 10 * pooled) / (len(p) + 9) + nugget for scatter, p in zip(scatters, parts, strict=True)]
    total, det = 0, np.linalg.det
    for a, b in combinations(range(len(parts)), 2):
        mixed, gap = (covariances[a] + covariances[b]) / 2, means[a] - means[b]
        spread = np.log(det(mixed) / np.sqrt(det(covariances[a]) * det(covariances[b]))) / 2
        total += np.sqrt(len(parts[a]) * len(parts[b])) * np.exp(-gap @ np.linalg.solve(mixed, gap) / 8 - spread)
    return total


def test_gains_and_the_best_pair_against_brute_force(regimes, put):
    X, y = regimes
    classes = Classes.of(put(X), y)
    gains = to_host(separation._Search(classes, np.full(30, 0.01), Constraints(), 3).gains(np.array([28, 29])))
    bounds = np.array([bhattacharyya_bound(X, y, [28, 29, point]) for point in range(28)])
    np.testing.assert_allclose(gains[:28], np.log(bhattacharyya_bound(X, y, [28, 29]) / bounds), atol=1e-4)
    best = min(combinations(range(12), 2), key=lambda pair: bhattacharyya_bound(X, y, list(pair)))
    assert tuple(separation.separate(classes, np.zeros(30), Constraints(np.arange(30) < 12), 2)) == best


def test_probabilities_are_those_of_the_gaussians_with_sensors_down(regimes):
    X, y = regimes
    classifier = SensorClassifier(3).fit(X, y)
    readings, known = classifier.transform(X[:20]), classifier.discriminant_
    np.testing.assert_array_equal(classifier.predict_proba(readings), classifier.predict_proba(X[:20]))
    readings[5:, 0], readings[0] = np.nan, np.nan
    values = ((readings - known.centre) / known.scale)[5:, 1:]
    gaussians = map(multivariate_normal, known.means[:, 1:], known.covariances[:, 1:, 1:])
    expected = softmax(np.transpose([gaussian.logpdf(values) for gaussian in gaussians]) + np.log(np.bincount(y)), 1)
    np.testing.assert_allclose(classifier.predict_proba(readings)[5:], expected, atol=1e-12)
    np.testing.assert_allclose(classifier.predict_proba(readings)[0], np.bincount(y) / len(y))


def test_the_classifier_keeps_constraints(regimes):
    X, y = regimes
    free = SensorClassifier(2).fit(X, y).sensors_
    is_free = np.isin(np.arange(30), free)
    for options in ({"allowed": ~is_free}, {"cost": 1 + 1e3 * is_free}, {"noise": 100.0 * is_free}):
        assert not set(SensorClassifier(2, **options).fit(X, y).sensors_) & set(free)
    assert not set(SensorClassifier(2).fit(np.where(is_free, np.nan, X), y).sensors_) & set(free)
    line = {"coords": np.arange(30.0)[:, None], "min_distance": 6}
    spaced = SensorClassifier(3, existing=[4], **line).fit(X, y).sensors_
    assert len(spaced) == 3
    assert 4 in spaced
    assert np.diff(spaced).min() >= 6
    with pytest.raises(ValueError, match=r"only \d fit"):
        SensorClassifier(8, **line).fit(X, y)


def test_a_gpu_gives_the_same_answers(regimes, cupy):
    X, y = regimes
    assert (SensorClassifier(3, xp="cupy").fit(X, y).sensors_ == SensorClassifier(3).fit(X, y).sensors_).all()
    fields = [(s := SensorSelector(3, xp=xp).fit(X)).inverse_transform(s.transform(X)) for xp in ("cupy", None)]
    np.testing.assert_allclose(*fields, atol=1e-6)


def test_a_faint_column_is_used_only_if_it_is_needed(rng):
    X, y = rng.normal(size=(400, 20)), np.arange(400) % 2
    X[:, 3] = 1e-6 * (X[:, 3] + 30 * y)
    for contrast, expected in ((12, 5), (2, 3)):
        assert SensorClassifier(1).fit(X + contrast * y[:, None] * (np.arange(20) == 5), y).sensors_ == [expected]


def test_bad_input(regimes):
    X, y = regimes
    with pytest.raises(ValueError, match="X has 4 features, but SensorClassifier is expecting 30"):
        SensorClassifier(3).fit(X, y).predict(X[:, :4])
    with pytest.raises(ValueError, match="a column for each of 3 sensors"):
        SensorSelector(3).fit(X).inverse_transform(X)
    with pytest.raises(ValueError, match="n_sensors must be a whole number"):
        SensorClassifier(0.5).fit(X, y)
    with pytest.warns(UserWarning, match="all are used"):
        assert SensorClassifier(9).fit(X[:, :4], y).get_support().all()


def test_fewer_errors_than_sspoc_on_digits():
    pysensors = pytest.importorskip("pysensors")
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=7)
    peer = pysensors.SSPOC(pysensors.basis.SVD(20, random_state=0), n_sensors=10, l1_penalty=1e-3).fit(X, y, quiet=True)
    errors = np.mean(peer.predict(X_test[:, peer.selected_sensors]) != y_test)
    assert 1 - SensorClassifier(10).fit(X, y).score(X_test, y_test) < errors


def test_three_noisy_probes_tell_the_reynolds_number(data_dir, rng):
    numbers = (60, 100, 150, 200)
    with np.load(data_dir / "cylinder_runs.npz") as runs:
        X = np.concatenate([np.concatenate([runs[f"u_{re}"], runs[f"v_{re}"]]).T for re in numbers])
    y, is_late = np.repeat(numbers, 200), np.arange(800) % 200 >= 130
    classifier = SensorClassifier(3, noise=0.03).fit(X[~is_late], y[~is_late])
    readings = classifier.transform(X[is_late])
    assert classifier.score(readings + rng.normal(0, 0.03, readings.shape), y[is_late]) > 0.98


def test_the_same_sensors_as_sspor_with_its_defaults(ocean):
    pysensors = pytest.importorskip("pysensors")
    X = ocean[:60].astype(float)
    np.testing.assert_array_equal(gr.place(X.T, 60, placer="qr"), pysensors.SSPOR().fit(X).selected_sensors[:60])
