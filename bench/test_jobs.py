"""The calls that users make, on the synthetic ocean."""

import tracemalloc

import numpy as np
import pytest

import gpurecon as gr
from bench import fields, peers

PAPER, LITERAL, FIT = "the paper's job", 'reconstruct(X, placer="deim")', "default fit, 200 sensors"
OPTIONS = {"n_sensors": 200, "n_modes": 66, "placer": "deim", "solver": "l2"}
# The 200th singular value over the first, and the law between them. The ocean's own is 6e-3.
STEEP = [(1e-2, "power"), (1e-4, "power"), (1e-4, "geometric")]


def papers_job(X, **options):
    return gr.reconstruct(X, **OPTIONS, **options).field


def assert_rebuilt(field, ocean):
    """Within twice the error of a projection on K99 modes."""
    assert np.std(gr.to_numpy(field[:5000]) - ocean[:5000]) < 0.4


def test_paper(race, ocean, xp):
    X = xp.asarray(ocean)
    assert_rebuilt(race(PAPER, "gpurecon", lambda: papers_job(X)), ocean)


def test_paper_from_the_host(race, ocean, cupy):
    assert_rebuilt(race(PAPER, "gpurecon, X in host memory", lambda: papers_job(ocean, xp=cupy)), ocean)


def test_paper_streamed(race, ocean, cupy):
    job = lambda: papers_job(ocean, xp=cupy, memory=4 * ocean.nbytes)  # noqa: E731
    assert_rebuilt(race(PAPER, "gpurecon, streamed through the GPU", job), ocean)


def test_paper_time_major(race, ocean, xp):
    X = xp.asarray(np.ascontiguousarray(ocean.T))
    assert_rebuilt(race(PAPER, "gpurecon, time-major", lambda: papers_job(X, time_axis=0)).T, ocean)


def test_paper_sklearn(race, ocean):
    pytest.importorskip("sklearn")
    field = race(PAPER, "scikit-learn PCA + LAPACK LU", lambda: peers.sklearn_job(ocean, 200, 66), usual=1.4)
    assert field.shape == ocean.shape


def test_paper_pysensors(race, ocean):
    pytest.importorskip("pysensors")
    assert_rebuilt(race(PAPER, "PySensors", lambda: peers.pysensors_job(ocean, 200), usual=11), ocean)


@pytest.fixture(scope="module", params=STEEP, ids=lambda param: "{}-{}".format(*param))
def steep(request, ocean):
    """The race's name, and the ocean with another spectrum."""
    fall, law = request.param
    return f"{PAPER}, {law} spectrum to {fall:.0e}", fields.steepened(ocean, fall, law)


def test_steep(race, steep):
    name, X = steep
    assert_rebuilt(race(name, "gpurecon", lambda: papers_job(X)), X)
    # Unlike a ratio of times, a count of passes shows a restart in double precision on any machine.
    passes = []
    papers_job(X, progress=lambda step, done, total: passes.append(step) if done == total else None)
    assert (passes.count("correlating"), passes.count("forming the modes")) == (0, 1)


def test_steep_sklearn(race, steep):
    pytest.importorskip("sklearn")
    name, X = steep
    assert race(name, "scikit-learn PCA + LAPACK LU", lambda: peers.sklearn_job(X, 200, 66), usual=1.2).size


@pytest.mark.parametrize("steep", [STEEP[0], STEEP[-1]], indirect=True, ids=["mildest", "steepest"])
def test_steep_pysensors(race, steep):
    pytest.importorskip("pysensors")
    name, X = steep
    assert_rebuilt(race(name, "PySensors", lambda: peers.pysensors_job(X, 200), usual=9), X)


def test_paper_torch(race, ocean, cupy):
    X = pytest.importorskip("torch").as_tensor(ocean, device="cuda")
    assert_rebuilt(race(PAPER, "PyTorch gesvda + lu_factor", lambda: peers.torch_job(X, 200, 66)).cpu(), ocean)


def test_paper_memory(ocean, note, size):
    tracemalloc.start()
    result = gr.reconstruct(ocean, **OPTIONS)
    before = tracemalloc.get_traced_memory()[1]
    tracemalloc.reset_peak()
    after = result.field.nbytes
    after = tracemalloc.get_traced_memory()[1] - after
    tracemalloc.stop()
    note(f"\nMemory of the paper's job beyond X and the field: {max(before, after) / ocean.nbytes:.2f} X")
    assert max(before, after) < (0.8 if size == "full" else 1.2) * ocean.nbytes


def test_sweep(race, ocean, xp):
    X, grid = xp.asarray(ocean), {"n_modes": range(12, 67, 6), "n_sensors": range(20, 201, 20)}
    sweep = race(PAPER, "gpurecon, sweep of 100 cells", lambda: gr.sweep(X, **grid, placers=["deim"]))
    assert sweep.mse.size == 100


@pytest.mark.parametrize("kind", ["bare", "xarray"])
def test_labelled(race, ocean, kind):
    """With land, time first, as files hold it. Labels bring area weights, which the bare array lacks."""
    xarray = pytest.importorskip("xarray")
    width = int((2 * len(ocean)) ** 0.5)
    values = np.ascontiguousarray(ocean[: len(ocean) // width * width].T).reshape(365, -1, width)
    values[:, :, : width // 3] = np.nan
    coords = {
        "time": np.arange(365),
        "lat": np.linspace(-80, 80, values.shape[1]),
        "lon": np.arange(width) * 360 / width,
    }
    data = values if kind == "bare" else xarray.DataArray(values, coords)
    field = race(
        f"{PAPER}, a third land", "gpurecon" + ", xarray" * (kind != "bare"), lambda: papers_job(data, time_axis=0)
    )
    assert field.shape == values.shape


def test_literal(race, ocean, xp):
    X = xp.asarray(ocean)
    assert_rebuilt(race(LITERAL, "gpurecon", lambda: gr.reconstruct(X, placer="deim", xp=xp).field), ocean)


def test_literal_pysensors(race, ocean, basis):
    pytest.importorskip("pysensors")
    count = 10 * basis.modes_for(0.95)
    assert race(LITERAL, f"PySensors, {count} sensors", lambda: peers.pysensors_job(ocean, count), usual=3.4).size


@pytest.mark.parametrize("with_coords", [False, True])
def test_fit(race, ocean, xp, with_coords):
    X = xp.asarray(ocean)
    coords = np.transpose(np.divmod(np.arange(len(ocean)), np.ceil((2 * len(ocean)) ** 0.5))) if with_coords else None
    assert (
        race(FIT, "gpurecon" + ", with coords" * with_coords, lambda: gr.fit(X, 200, coords=coords)).expected_rmse < 0.4
    )


def test_fit_pysensors(race, ocean):
    pytest.importorskip("pysensors")
    assert len(race(FIT, "PySensors", lambda: peers.pysensors_fit(ocean, 200), usual=1.2).get_selected_sensors()) == 200


@pytest.mark.parametrize("entrant", ["gpurecon", "a bare matrix-vector product"])
def test_predict_one(race, ocean, xp, entrant):
    model = gr.fit(xp.asarray(ocean), 200, placer="deim")
    readings, matrix = ocean[model.sensors, 0], xp.ascontiguousarray(model.patterns.T)
    vector = xp.ones(matrix.shape[1], matrix.dtype)
    job = (lambda: model.predict(readings)) if entrant == "gpurecon" else (lambda: matrix @ vector)
    assert race("predict one snapshot", entrant, job, usual=None if entrant == "gpurecon" else 1.0).shape == (
        len(ocean),
    )
