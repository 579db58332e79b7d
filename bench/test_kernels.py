"""Each kernel through its public call, beside the peers that have one."""

import numpy as np
import pytest

import gpurecon as gr
from bench import peers


def error_of(modes, anomalies):
    """The RMS left by a projection on orthonormal `modes`."""
    return float(np.sqrt(np.mean((anomalies - modes @ (modes.T @ anomalies)) ** 2, dtype=float)))


@pytest.fixture(scope="module")
def anomalies(ocean):
    return ocean - ocean.mean(axis=1, keepdims=True)


@pytest.mark.parametrize("n_modes", [66, 200])
def test_pod(race, ocean, xp, n_modes):
    X = xp.asarray(ocean)
    assert race(f"POD, {n_modes} modes", "gpurecon", lambda: gr.pod(X, n_modes)).n_modes == n_modes


def test_pod_sklearn(race, ocean):
    pytest.importorskip("sklearn")
    assert (
        race("POD, 200 modes", "scikit-learn PCA", lambda: peers.sklearn_pod(ocean, 200), usual=0.9)[1].shape[1] == 200
    )


def test_pod_pymor(race, anomalies):
    pod = pytest.importorskip("pymor.algorithms.pod").pod
    pytest.importorskip("pymor.core.logger").set_log_levels({"pymor": "ERROR"})
    vectors = pytest.importorskip("pymor.vectorarrays.numpy").NumpyVectorSpace.from_numpy(anomalies.astype(float))
    assert (
        len(race("POD, 66 modes", "pyMOR (float64, centred beforehand)", lambda: pod(vectors, modes=66), usual=1.7)[0])
        == 66
    )


def test_pod_torch(race, ocean, cupy):
    X = pytest.importorskip("torch").as_tensor(ocean, device="cuda")
    assert race("POD, 200 modes", "PyTorch gesvda", lambda: peers.torch_pod(X))[1].shape == X.shape


def test_randomized(race, ocean, xp):
    X = xp.asarray(ocean)
    assert race("randomized SVD, 66 modes", "gpurecon", lambda: gr.pod(X, 66, method="randomized")).excess_error < 0.01


def test_randomized_sklearn(race, ocean, anomalies, basis, note):
    """With the fewest iterations that come as close to the best error as ours, or within 0.1% of it."""
    randomized_svd = pytest.importorskip("sklearn.utils.extmath").randomized_svd
    best, ours = (
        error_of(basis.modes[:, :66], anomalies),
        error_of(gr.pod(ocean, 66, method="randomized").modes, anomalies),
    )

    def job():
        return randomized_svd(ocean - ocean.mean(axis=1, keepdims=True), 66, n_iter=n_iter, random_state=0)[0]

    for n_iter in range(1, 8):  # noqa: B007
        if (theirs := error_of(job(), anomalies)) <= max(ours, 1.001 * best):
            break
    note(f"Randomized SVD, error over the best: gpurecon {ours / best:.4f}, scikit-learn {theirs / best:.4f}")
    assert race("randomized SVD, 66 modes", f"scikit-learn, {n_iter} iterations", job, usual=2).shape[1] == 66


def test_randomized_torch(race, ocean, cupy):
    torch = pytest.importorskip("torch")
    X = torch.as_tensor(ocean, device="cuda")
    job = lambda: torch.svd_lowrank(X - X.mean(dim=1, keepdim=True), q=76, niter=2)  # noqa: E731
    assert race("randomized SVD, 66 modes", "PyTorch svd_lowrank", job)[0].shape[1] == 76


@pytest.mark.parametrize("placer", ["deim", "qr", "variance", "kmeans"])
def test_placer(race, ocean, xp, placer):
    basis = gr.pod(xp.asarray(ocean), 200)
    assert len(set(race(f"{placer}, 200 sensors", "gpurecon", lambda: gr.place(basis, 200, placer=placer)))) == 200


@pytest.mark.parametrize(("placer", "name", "usual"), [("deim", "LAPACK getrf", 1.1), ("qr", "LAPACK geqp3", 3.2)])
def test_placer_lapack(race, basis, placer, name, usual):
    sensors = race(f"{placer}, 200 sensors", name, lambda: getattr(peers, f"lapack_{placer}")(basis.modes), usual=usual)
    assert (sensors[:20] == gr.place(basis, 200, placer=placer)[:20]).all()


def test_deim_torch(race, basis, cupy):
    modes = pytest.importorskip("torch").as_tensor(basis.modes, device="cuda")
    assert len(race("deim, 200 sensors", "PyTorch lu_factor", lambda: peers.torch_deim(modes))) == 200


@pytest.mark.parametrize("entrant", ["gpurecon", "gpurecon, one by one"])
def test_batched_qr(race, cupy, entrant):
    bases = cupy.asarray(np.random.default_rng(0).standard_normal((64, 20, 48_000), "f4")).mT
    items = [bases] if entrant == "gpurecon" else bases
    assert race("qr, 64 bases of 48,000 x 20", entrant, lambda: [gr.place(item, 20, placer="qr") for item in items])


def test_mcn(race, ocean, xp):
    basis = gr.pod(xp.asarray(ocean), 66)
    assert len(race("MCN, 100 sensors on 66 modes", "gpurecon", lambda: gr.place(basis, 100, placer="mcn"))) == 100


def test_mcn_brute_force(race, basis):
    """The eigenvalues of the smaller Gram matrix for each point: 50 points, at every tenth step."""
    modes = basis.modes[:, :66].astype(float)
    chosen, points = modes[gr.place(basis, 100)], modes[:50]

    def job():
        for count in range(5, 100, 10):
            trials = np.concatenate([np.broadcast_to(chosen[:count], (50, count, 66)), points[:, None]], axis=1)
            values = np.linalg.eigvalsh(trials @ trials.mT if count < 66 else trials.mT @ trials)
        return values

    share = 50 / len(modes) / 10
    assert race("MCN, 100 sensors on 66 modes", "brute force (from a sample)", job, usual=640, share=share).all()


@pytest.fixture(scope="module")
def sampled(ocean, basis):
    """200 modes at 200 sensors, with columns of unit length, and the 365 snapshots' readings."""
    sensors = gr.place(basis, 200)
    design = basis.modes[sensors].astype(float)
    return design / np.linalg.norm(design, axis=0), (ocean[sensors] - basis.mean[sensors, None]).astype(float)


def lasso_alpha(design, readings):
    """The penalty that leaves about 20 modes."""
    alphas = np.geomspace(1e-3, 1, 25) * np.abs(design.T @ readings).max() / len(design)
    counts = [
        np.count_nonzero(gr.solve(design, range(200), readings[:, ::20], solver="lasso", alpha=a), axis=0).mean()
        for a in alphas
    ]
    return alphas[np.argmin(np.abs(np.subtract(counts, 20)))]


@pytest.mark.parametrize("solver", ["l2", "l2, sensors down", "omp", "cosamp", "stlsq", "lasso", "basis_pursuit"])
def test_solver(race, sampled, xp, solver):
    design, readings = sampled
    options = {"alpha": lasso_alpha(*sampled)} if solver == "lasso" else {}
    options |= {"sparsity": 20} if solver in ("omp", "cosamp", "stlsq") else {}
    design = design[:, :66] if solver.startswith("l2") else design[:100] if solver == "basis_pursuit" else design
    readings = _with_outages(readings) if "down" in solver else readings[: len(design)]
    design, sensors = xp.asarray(design), np.arange(len(design))
    job = lambda: gr.solve(design, sensors, readings, solver=solver.split(",")[0], **options)  # noqa: E731
    assert race(f"{solver}, 365 snapshots", "gpurecon", job).shape[1] == 365


def _with_outages(readings):
    return np.where(np.random.default_rng(0).random(readings.shape) < 0.03, np.nan, readings)


def test_l2_lapack(race, sampled):
    assert race("l2, 365 snapshots", "LAPACK gelsd", lambda: np.linalg.lstsq(sampled[0][:, :66], sampled[1]))[0].size


def test_l2_down_lapack(race, sampled):
    design, readings = sampled[0][:, :66], _with_outages(sampled[1])
    job = lambda: [np.linalg.lstsq(design[y == y], y[y == y])[0] for y in readings.T]  # noqa: E731
    assert len(race("l2, sensors down, 365 snapshots", "a loop of gelsd", job, usual=25)) == 365


def test_omp_sklearn(race, sampled):
    design, readings = sampled
    omp = pytest.importorskip("sklearn.linear_model").orthogonal_mp_gram
    job = lambda: omp(design.T @ design, design.T @ readings, n_nonzero_coefs=20)  # noqa: E731
    theirs = race("omp, 365 snapshots", "scikit-learn", job, usual=5)
    np.testing.assert_allclose(gr.solve(design, range(200), readings, solver="omp", sparsity=20), theirs, atol=1e-6)


def test_lasso_sklearn(race, sampled):
    design, readings = sampled
    alpha = lasso_alpha(*sampled)
    lasso = pytest.importorskip("sklearn.linear_model").Lasso(alpha, fit_intercept=False, precompute=True)
    theirs = race("lasso, 365 snapshots", "scikit-learn", lambda: lasso.fit(design, readings).coef_.T, usual=2.7)

    def objective(coefficients):
        return np.sum((readings - design @ coefficients) ** 2) / 400 + alpha * np.abs(coefficients).sum()

    assert objective(gr.solve(design, range(200), readings, solver="lasso", alpha=alpha)) <= objective(theirs) * (
        1 + 1e-6
    )


def test_basis_pursuit_linprog(race, sampled):
    linprog, (design, readings) = pytest.importorskip("scipy.optimize").linprog, (part[:100] for part in sampled)
    job = lambda: [linprog(np.ones(400), A_eq=np.hstack([design, -design]), b_eq=y) for y in readings.T[:5]]  # noqa: E731
    assert race("basis_pursuit, 365 snapshots", "SciPy linprog (from 5)", job, usual=5, share=5 / 365)[0].success
