"""The shipped cylinder wake against the physics it must obey, and the code that makes it."""

from importlib import resources

import numpy as np
import pytest
from scipy.interpolate import make_interp_spline

import gpurecon as gr
from bench.wake.__main__ import record
from bench.wake.measures import mode_energies, modes_for, strouhal_number
from bench.wake.pack import pack
from bench.wake.solver import Flow
from gpurecon.datasets.wake import ARCHIVE, cylinder_wake, cylinder_wake_coords, unpack

X, Y = cylinder_wake_coords().T
INSIDE = np.hypot(X, Y) < 0.5
# Differences on the output grid cannot follow the boundary layer, nor be centred at the edges: a third
# derivative reaches six points.
SMOOTH = (np.hypot(X, Y) > 1).reshape(120, 200) & np.pad(np.ones((108, 188), bool), 6)


@pytest.fixture(scope="module")
def velocity():
    wake = cylinder_wake()
    return np.stack([wake["u"], wake["v"]])


def frames(velocity):
    return velocity.astype(np.float64).reshape(2, 120, 200, -1)


def difference(values, axis):
    near, far = (np.roll(values, -shift, axis) - np.roll(values, shift, axis) for shift in (1, 2))
    return 8 * near - far


def derivative(values, axis):
    """Along y (axis 0) or x (axis 1), by fourth-order central differences in the index and the chain rule."""
    return difference(values, axis) / difference((Y, X)[axis].reshape(120, 200, 1), axis)


def relative_divergence(velocity):
    u, v = frames(velocity)
    stretch = derivative(u, 1)
    return np.linalg.norm((stretch + derivative(v, 0))[SMOOTH]) / np.linalg.norm(stretch[SMOOTH])


def test_is_a_dict_of_float32_with_the_cylinder_masked():
    wake = cylinder_wake()
    assert isinstance(wake, dict)
    assert list(wake) == ["u", "v"]
    for values in wake.values():
        assert (values.shape, values.dtype) == ((24000, 300), np.float32)
        assert np.isnan(values[INSIDE]).all()
        assert np.isfinite(values[~INSIDE]).all()


def test_points_are_centres_of_smoothly_graded_cells_in_c_order():
    x, y = X[:200], Y[::200]
    np.testing.assert_array_equal([X, Y], np.reshape(np.meshgrid(x, y), (2, -1)))
    for centres, ends in ((x, (-2, 10)), (y, (-3, 3))):
        widths = np.gradient(centres)
        np.testing.assert_allclose(centres[[0, -1]] + widths[[0, -1]] * [-0.5, 0.5], ends, atol=2e-3)
        assert abs(centres[widths.argmin()]) < 0.05
        assert widths.max() / widths.min() == pytest.approx(3, rel=0.03)
        assert np.abs(np.diff(np.log(widths))).max() < 0.03


def test_labelled_form_holds_the_same_values(velocity):
    pytest.importorskip("xarray")
    dataset = cylinder_wake(labelled=True)
    assert dataset.u.dims == dataset.v.dims == ("time", "y", "x")
    assert dataset.u.units == dataset.v.units
    assert dataset.u.long_name != dataset.v.long_name
    np.testing.assert_allclose(dataset.time, np.linspace(0, 59.8, 300))
    flat = dataset.stack(point=("y", "x")).transpose("point", "time")
    np.testing.assert_array_equal(np.stack([flat.u, flat.v]), velocity)
    np.testing.assert_array_equal(np.column_stack([flat.x, flat.y]), cylinder_wake_coords())


def test_archive_is_at_most_4_mb():
    assert len(resources.files("gpurecon.datasets").joinpath(ARCHIVE).read_bytes()) <= 4_000_000


def test_strouhal_number(velocity):
    spectrum = np.abs(np.fft.rfft(velocity[1, np.hypot(X - 5, Y).argmin()] * np.hanning(300), n=2**16))
    peak = np.fft.rfftfreq(2**16, 0.2)[spectrum.argmax()]
    assert 0.16 < peak < 0.175
    assert strouhal_number(velocity) == pytest.approx(peak, abs=2e-4)


def test_energy_of_the_leading_modes(velocity):
    energies = mode_energies(velocity)
    assert energies[:2].sum() == pytest.approx(0.9517, abs=1e-4)
    assert (modes_for(energies, 0.95), modes_for(energies, 0.99)) == (2, 5)


def test_k95_depends_on_the_weights_and_the_scale():
    wake, areas = cylinder_wake(), np.outer(np.gradient(Y[::200]), np.gradient(X[:200])).ravel()
    bases = [gr.pod(wake, 6), gr.pod(wake, 6, weights=areas), gr.pod(wake, 6, scale=True)]
    assert [(gr.metrics.k95(basis), gr.metrics.k99(basis)) for basis in bases] == [(2, 5), (3, 5), (3, 5)]


def test_has_no_divergence(velocity):
    assert relative_divergence(velocity[..., ::10]) < 2e-3


def test_obeys_the_vorticity_equation_at_reynolds_number_100(velocity):
    u, v = frames(velocity[..., :35])
    vorticity = derivative(v, 1) - derivative(u, 0)
    along_y, along_x = derivative(vorticity, 0), derivative(vorticity, 1)
    # Snapshots are too far apart for central differences to follow the higher harmonics.
    times = 0.2 * np.arange(35)
    rate = make_interp_spline(times, vorticity[SMOOTH], k=5, axis=1)(times, nu=1)
    transport = (rate + (u * along_x + v * along_y)[SMOOTH])[:, 8:-8]
    diffusion = (derivative(along_x, 1) + derivative(along_y, 0))[SMOOTH, 8:-8]
    assert np.vdot(diffusion, diffusion) / np.vdot(diffusion, transport) == pytest.approx(100, rel=0.02)
    assert np.linalg.norm(transport - diffusion / 100) < 0.05 * np.linalg.norm(transport)


def test_solver_gives_potential_flow_without_vorticity():
    flow = Flow(refinement=0.5, far_radius=15)
    points = cylinder_wake_coords()[~INSIDE]
    u, v = flow.velocity(np.zeros_like(flow.kick()), points)
    np.testing.assert_allclose(u - 1j * v, 1 - 0.25 / (points @ [1, 1j]) ** 2, atol=2e-3)


def test_coarse_run_sheds_like_the_shipped_one(velocity):
    coarse = record(Flow(refinement=0.3, far_radius=40), spin_up=25, n_snapshots=36)
    assert strouhal_number(coarse) == pytest.approx(strouhal_number(velocity), rel=0.03)
    assert relative_divergence(coarse) < 0.01


def test_packing_keeps_the_mask_and_the_leading_modes(rng):
    values = 3 + rng.standard_normal((2, 50, 4)) @ rng.standard_normal((4, 20))
    values[:, 7] = np.nan
    np.testing.assert_allclose(unpack(pack(values, n_modes=4)), values, atol=5e-4)
