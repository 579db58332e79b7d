import numpy as np
import pytest
from matplotlib.figure import Figure

import gpurecon as gr
from gpurecon import plot
from gpurecon.plot.style import new_axes
from gpurecon.studies.sweep import sweep


def test_spectrum_shows_shares_of_the_variance(put, rng, ax):
    data = rng.normal(size=(50, 8))
    squares = np.linalg.svd(data - data.mean(axis=1, keepdims=True), compute_uv=False)[:7] ** 2
    plot.spectrum(gr.pod(put(data)), ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), squares / squares.sum())


def test_error_curve_has_a_line_for_each_placer(rng, ax):
    curve = gr.sensor_curve({name: rng.normal(size=(40, 20)) for name in "uv"}, 4, placers=["qr", "random"])
    plot.error_curve(curve, variable="v", ax=ax)
    np.testing.assert_array_equal(ax.lines[1].get_xydata(), np.c_[curve.n_sensors, curve.rmse["random"]["v"]])
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == ["qr", "random"]


def test_sweep_maps_share_one_scale():
    result = sweep(gr.datasets.synthetic_ocean(200, 30), [2, 4], [4, 6, 10], ["qr", "deim"])
    first, second = plot.sweep_maps(result, "eps1", ax=Figure().subplots(2))
    np.testing.assert_array_equal(second.images[0].get_array(), result.eps1[1])
    assert first.images[0].get_clim() == second.images[0].get_clim() == (result.eps1.min(), result.eps1.max())
    assert [label.get_text() for label in first.get_xticklabels()] == ["4", "6", "10"]
    with pytest.raises(ValueError, match="unknown metric 'rmse'"):
        plot.sweep_maps(result, "rmse")


@pytest.mark.parametrize("variable", [None, "v"])
def test_sweep_maps_of_one_of_several_variables(variable):
    X = gr.datasets.synthetic_ocean(200, 30)
    result = sweep({"u": X, "v": 3 * X[::-1]}, [2, 4], [6, 10], ["qr"])
    (ax,) = plot.sweep_maps(result, "mse", variable=variable, ax=Figure().subplots())
    np.testing.assert_array_equal(ax.images[0].get_array(), result.mse[variable or "u"][0])


@pytest.mark.parametrize("columns", [1, 2])
def test_saved_panels_have_room_for_their_labels(columns):
    """A narrow range gives the colour bars their widest labels."""
    result = sweep(gr.datasets.synthetic_ocean(2000, 100), [4, 5], [40, 100], ["deim", "qr"])
    axes = new_axes(2, (4.8, 3.8), columns)
    plot.sweep_maps(result, "eps1", ax=axes)
    assert not axes[0].get_tightbbox().overlaps(axes[1].get_tightbbox())
