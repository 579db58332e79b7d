"""Inputs for the placers' tests, and each placer's criterion by brute force."""

from itertools import product

import numpy as np

from gpurecon.placers.candidates import Candidates, Constraints

DTYPES = ["float64", "float32", "complex128", "complex64"]
FREE = Constraints()
NAMES = ("allowed", "existing", "min_distance", "cost")
COMBINATIONS = [[name for name, on in zip(NAMES, flags, strict=True) if on] for flags in product([0, 1], repeat=4)]


def gaussian(rng, shape, dtype="float64"):
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def orthonormal(rng, n_modes, n_rows, dtype="float64"):
    return np.ascontiguousarray(np.linalg.qr(gaussian(rng, (n_rows, n_modes), dtype)).Q.T)


def of_rank(rng, n_modes, n_rows, rank, dtype="float64"):
    return orthonormal(rng, rank, n_modes, dtype).T @ orthonormal(rng, rank, n_rows, dtype)


def shaped(rng, kind, n_modes, n_rows):
    """Modes that try a pool: neighbours nearly equal, all lengths nearly equal, or lengths over many decades."""
    modes = orthonormal(rng, n_modes, n_rows)
    if kind == "smooth":
        phases = np.outer(np.arange(1, n_modes + 1), np.linspace(0, 3, n_rows)) + rng.uniform(0, 6, (n_modes, 1))
        return np.ascontiguousarray(np.linalg.qr(np.sin(phases).T).Q.T)
    if kind == "flat":
        return modes / np.linalg.norm(modes, axis=0) * rng.uniform(1, 1.001, n_rows)
    if kind == "scaled points":
        return modes * np.logspace(-6, 6, n_rows)[rng.permutation(n_rows)]
    return modes * np.logspace(0, -4, n_modes)[:, None] if kind == "scaled modes" else modes


KINDS = ["random", "smooth", "flat", "scaled points", "scaled modes"]


def constrained(rng, n_sites, names):
    """The constraints `names`. The two sensors that exist break `allowed`, and the spacing between themselves."""
    positions, allowed = rng.uniform(size=(2, n_sites)), rng.uniform(size=n_sites) < 0.7
    existing = rng.choice(n_sites, 2, replace=False)
    positions[:, existing[1]], allowed[existing[0]] = positions[:, existing[0]] + 0.01, False
    values = {"allowed": allowed, "existing": existing, "min_distance": 0.1, "cost": rng.uniform(1, 4, n_sites)}
    return Constraints(positions=positions, **{name: values[name] for name in names})


def open_sites(constraints, n_sites, chosen):
    is_open = np.ones(n_sites, bool) if constraints.allowed is None else constraints.allowed.copy()
    for site in chosen:
        is_open[site] = False
        if constraints.min_distance:
            offsets = constraints.positions - constraints.positions[:, [site]]
            is_open &= np.linalg.norm(offsets, axis=0) >= constraints.min_distance
    return np.flatnonzero(is_open)


def assert_admissible(sensors, constraints, n_sites, count):
    """The sensors that exist come first, each other was open in its turn, and there are fewer only if none is left."""
    assert isinstance(sensors, np.ndarray)
    assert sensors.dtype == np.int64
    assert sensors[: len(constraints.existing)].tolist() == constraints.existing.tolist()
    for turn in range(len(constraints.existing), len(sensors)):
        assert sensors[turn] in open_sites(constraints, n_sites, sensors[:turn])
    assert len(sensors) == count or (len(sensors) < count and not len(open_sites(constraints, n_sites, sensors)))


def assert_greedy(sensors, gains, constraints, n_sites, tolerance=1e-8):
    """Each new sensor has the best `gains(earlier sensors, open places)` for its cost, so that ties cannot matter."""
    for turn in range(len(constraints.existing), len(sensors)):
        sites = open_sites(constraints, n_sites, sensors[:turn])
        worth = gains(sensors[:turn], sites) / (1 if constraints.cost is None else constraints.cost[sites])
        (got,) = worth[sites == sensors[turn]]
        assert got >= worth.max() - tolerance * abs(worth.max()), f"sensor {turn} of {sensors}"


def sampled(modes, probes, sites):
    """The sampled basis T, (probes * sites, K), in double precision."""
    return modes[:, Candidates(modes, probes).rows(np.asarray(sites))].T.astype(np.result_type(modes, np.float64))


def _with_each(modes, probes, chosen, sites):
    return np.stack([sampled(modes, probes, [*chosen, site]) for site in sites])


def volume_gains(modes):
    """What a row multiplies the squared volume of T by, less one once T has the rank of the modes."""
    rank = np.linalg.matrix_rank(modes)

    def gains(chosen, sites):
        before = np.prod(np.linalg.svd(sampled(modes, 1, chosen), compute_uv=False)[:rank] ** 2)
        after = np.prod(np.linalg.svd(_with_each(modes, 1, chosen, sites), compute_uv=False)[:, :rank] ** 2, axis=1)
        return after / before - (len(chosen) >= rank)

    return gains


def interpolation_gains(modes):
    """The squared error of interpolating the next mode by the earlier ones."""

    def gains(chosen, sites):
        done = len(chosen)
        weights = np.linalg.solve(modes[:done, chosen].T, modes[done, chosen])
        return np.abs(modes[done, sites] - weights @ modes[:done, sites]) ** 2

    return gains


def variance_gains(modes, spread, noise=None, probes=1):
    """The fall in the trace of the covariance, summed over a place's rows, each judged alone."""
    layout = Candidates(modes, probes)

    def updated(covariance, row):
        level = 0.1 * np.trace(covariance).real / modes.shape[1] if noise is None else noise[row]
        shared = covariance @ modes[:, row]
        return covariance - np.outer(shared, shared.conj()) / (np.vdot(modes[:, row], shared).real + level)

    def gains(chosen, sites):
        covariance = np.diag(spread**2)
        for row in layout.rows(chosen).reshape(probes, -1).T.ravel():
            covariance = updated(covariance, row)
        falls = [np.trace(covariance - updated(covariance, row)).real for row in layout.rows(sites)]
        return np.reshape(falls, (probes, -1)).sum(axis=0)

    return gains


def conditioning_gains(modes, probes=1):
    """One over the condition number of T'T at the highest rank that any place gives; the paper's rule at first."""

    def gains(chosen, sites):
        if not sampled(modes, probes, chosen).any():
            rows = _with_each(modes, probes, [], sites)
            products = (rows.conj().mT @ rows).real
            diagonals = np.trace(products, axis1=1, axis2=2)
            return np.where(diagonals > 0, diagonals - (products.sum(axis=(1, 2)) - diagonals), -np.inf)
        values = np.linalg.svd(_with_each(modes, probes, chosen, sites), compute_uv=False)
        ratios = (values / values[:, :1]) ** 2
        return ratios[:, (ratios > 1e-11).sum(axis=1).max() - 1]

    return gains
