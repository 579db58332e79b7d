import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

import gpurecon as gr
from gpurecon import plot
from gpurecon.plot.style import GAP, LAND


def assert_shows(ax, points, expected):
    """The rendered pixels at `points` have the colours of the `expected` values, or the colours named."""
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1] / 255
    artist = (ax.images or ax.collections)[-1 if ax.images else 0]
    for (x, y), value in zip(ax.transData.transform(points).astype(int), expected, strict=True):
        colour = to_rgba(value) if isinstance(value, str) else artist.to_rgba(value)
        np.testing.assert_allclose(pixels[y, x], colour, atol=0.04)


def sensor_marks(ax):
    return next(own for own in ax.collections if own.get_gid() == "sensors")


def test_a_map_crosses_the_date_line_with_north_up_and_tells_land_from_gaps(ocean, ax):
    snapshot = ocean.sst[5].copy()
    snapshot[0, 12, 20] = np.nan
    plot.field(snapshot, like=gr.pod(ocean), ax=ax)
    cells = [(1, 2), (16, 22), (4, 5), (12, 20)]
    points = [(ocean.lon.values[j] % 360, ocean.lat.values[i]) for i, j in cells]
    assert_shows(ax, points, [*(float(snapshot[0, i, j]) for i, j in cells[:2]), LAND, GAP])
    assert ax.get_xlim() == (148.5, 220.5)
    assert not ax.yaxis_inverted()
    assert ax.xaxis.get_major_formatter()(210, 0) == "150°W"
    assert ax.child_axes[0].get_ylabel() == "sst (K)"


def test_sensors_are_drawn_where_the_table_puts_them(ocean, ax):
    result = gr.reconstruct(ocean, 5)
    table = result.model.sensor_table()
    assert plot.sensors(result, ax=ax) is ax
    np.testing.assert_allclose(sensor_marks(ax).get_offsets(), np.c_[table.lon % 360, table.lat])


@pytest.mark.parametrize("kind", ["stretched", "curvilinear", "listed", "scattered", "many"])
def test_values_land_at_their_coordinates(kind, rng, ax):
    x, y = np.meshgrid(np.sinh(np.linspace(-1.5, 1.5, 120)), np.linspace(2, -2, 100))
    if kind == "curvilinear":
        x, y = x + 0.1 * y, y + 0.1 * np.sin(x)
    elif kind in ("scattered", "many"):
        x, y = rng.uniform(-2, 2, (2, 8000 if kind == "scattered" else 100_000))
    is_outside = np.hypot(x, y) > 0.6
    if kind in ("stretched", "curvilinear"):
        values = np.where(is_outside, x + 2 * y, np.nan)
    else:
        x, y = x[is_outside], y[is_outside]
        values = x + 2 * y
    plot.field(values, coords={"y": y, "x": x}, ax=ax)
    assert_shows(ax, [(1.5, -1), (-1, 1.2), (0, 0), (0.3, 0.2)], [-0.5, 1.4, LAND, LAND])


def test_one_level_is_shown_and_sensors_on_others_are_hollow(rng, ax):
    coords = {"z": [1.0, 5.0, 9.0], "y": np.arange(6.0), "x": np.arange(8.0)}
    data = xr.DataArray(rng.normal(size=(20, 3, 6, 8)), coords, ("time", "z", "y", "x"), "T")
    model = gr.fit(data, 9)
    plot.sensors(model, data, snapshot=3, level=1, ax=ax)
    np.testing.assert_array_equal(ax.images[0].get_array(), data[3, 1])
    assert ax.get_title() == "9 sensors, z = 5"
    np.testing.assert_array_equal(sensor_marks(ax).get_facecolors()[:, 3] > 0, model.sensors // 48 == 1)


def test_comparison_of_complex_lines_on_every_backend(put, rng):
    data = {name: rng.normal(size=(40, 12)) + 1j * rng.normal(size=(40, 12)) for name in "uv"}
    held = {name: put(values) for name, values in data.items()}
    result, x = gr.reconstruct(held, 3), np.linspace(1, 0, 40)
    axes = plot.comparison(result, held, variable="v", snapshot=2, part="imag", coords=x, ax=Figure().subplots(3))
    truth, estimate = data["v"][::-1, 2].imag, gr.to_numpy(result.field)["v"][::-1, 2].imag
    for ax, expected in zip(axes, [truth, estimate, estimate - truth], strict=True):
        np.testing.assert_allclose(ax.lines[-1].get_xydata(), np.c_[x[::-1], expected], atol=1e-9)
    assert axes[0].get_ylabel() == "v, imaginary part"


def test_modes_are_centred_on_every_backend(put, rng):
    basis = gr.pod(put(rng.normal(size=(10, 6, 8))), time_axis=0)
    for ax, index in zip(plot.modes(basis, [0, 3], ax=Figure().subplots(2)), [0, 3], strict=True):
        np.testing.assert_allclose(ax.images[0].get_array().ravel(), gr.to_numpy(basis.modes)[:, index])
        assert ax.images[0].norm(0) == 0.5


def test_names_are_not_mathematics(ax):
    name = r"$\broken{$"
    plot.field(xr.DataArray(np.eye(3), dims=(name, "x"), name=name, attrs={"units": name}), title=name, ax=ax)
    FigureCanvasAgg(ax.figure).draw()
    assert ax.child_axes[0].get_ylabel() == f"{name} ({name})"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variable": "salt"}, r"no variable 'salt'; use one of \['sst'\]"),
        ({"snapshot": 48}, "from 0 to 47; got 48"),
        ({"level": 1}, "from 0 to 0; got 1"),
        ({"part": "phase"}, "unknown part 'phase'"),
        ({}, "3 panels, but ax holds 1"),
    ],
)
def test_mistakes_are_named(ocean, ax, options, message):
    with pytest.raises(ValueError, match=message):
        plot.comparison(gr.fit(ocean, 3), ocean, ax=ax, **options)


def test_matplotlib_is_needed_only_to_draw():
    code = "import sys; sys.modules['matplotlib'] = None; from gpurecon import plot; plot.field([1.0, 2.0])"
    assert 'pip install ".[cli]"' in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
