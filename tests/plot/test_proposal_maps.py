"""Maps on Cartopy's axes, and the choice of colours and markers."""

import numpy as np
import pytest
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import gpurecon as gr
from gpurecon import plot

crs = pytest.importorskip("cartopy.crs")


@pytest.fixture
def anomalies(rng):
    lat, lon = np.arange(-85.0, 90, 10), np.arange(0.0, 360, 10)
    values = (rng.normal(size=(12, 3)) @ rng.normal(size=(3, 18 * 36))).reshape(12, 18, 36)
    return xr.DataArray(values - values.mean(axis=0), {"lat": lat, "lon": lon}, ("time", "lat", "lon"), "t")


def red_at(ax, lon, lat):
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    x, y = ax.transData.transform(ax.projection.transform_point(lon, lat, crs.PlateCarree()))
    return np.asarray(canvas.buffer_rgba())[-int(y), int(x), 0]


@pytest.mark.parametrize("form", ["grid", "curvilinear", "scattered"])
@pytest.mark.parametrize(
    "projection", [crs.PlateCarree(180), crs.Robinson(150), crs.Orthographic(-160, 30)], ids=lambda p: type(p).__name__
)
def test_the_field_lies_where_it_belongs(anomalies, projection, form, rng):
    field = anomalies[0] * 0 + ((abs(anomalies.lon - 220) < 25) & (abs(anomalies.lat - 30) < 25))
    if form != "grid":
        lat, lon = (at.values + rng.normal(scale=0.3, size=at.shape) for at in xr.broadcast(field.lat, field.lon))
        field = xr.DataArray(field.values, {"lat": (("y", "x"), lat), "lon": (("y", "x"), lon)}, ("y", "x"))
        field = field.stack(cell=["y", "x"], create_index=False) if form == "scattered" else field
    ax = plot.field(field, ax=Figure().add_subplot(projection=projection), cmap="gray")
    assert (red_at(ax, -140, 30), red_at(ax, 160, 30)) == (255, 0)


def test_a_projected_grid_follows_its_grid_mapping():
    polar = {"grid_mapping_name": "polar_stereographic", "straight_vertical_longitude_from_pole": -45.0}
    polar |= {"latitude_of_projection_origin": 90.0, "standard_parallel": 70.0}
    axis = np.linspace(-3000, 3000, 30)
    coords = {name: (name, axis, {"units": "km"}) for name in "yx"} | {"crs": ((), 0, polar)}
    field = xr.DataArray(np.outer(axis < 0, np.ones(30)), coords, ("y", "x"))
    ax = plot.field(field, ax=Figure().add_subplot(projection=crs.NorthPolarStereo(90)), cmap="gray")
    assert (red_at(ax, -45, 75), red_at(ax, 135, 75)) == (255, 0)


def test_installed_sensors_are_squares_at_their_true_positions(anomalies):
    model = gr.fit(anomalies, 3, existing={"lat": [12.0], "lon": [-138.0]})
    for projection, x in ((None, 222), (crs.PlateCarree(180), 42)):
        ax = plot.sensors(model, ax=Figure().add_subplot(projection=projection))
        marks = {artist.get_gid(): artist.get_offsets() for artist in ax.collections}
        np.testing.assert_allclose(marks["installed"], [[x, 12]])
        assert len(marks["sensors"]) == 2
        assert [text.get_text() for text in ax.get_legend().get_texts()] == ["new", "installed"]


def test_anomalies_are_shown_on_their_spread(anomalies):
    ax = plot.sensors(gr.fit(anomalies, 3), ax=Figure().add_subplot())
    assert "spread" in ax.get_title()
    np.testing.assert_allclose(ax.images[0].get_array(), anomalies.std("time", ddof=1), rtol=1e-5)


@pytest.mark.parametrize(("offset", "name"), [(0, "RdBu_r"), (5, "viridis")])
def test_signed_fields_diverge_about_zero(anomalies, offset, name):
    field, model = anomalies + offset, gr.fit(anomalies + offset, 3)
    axes = [
        plot.field(field[0], ax=Figure().add_subplot()),
        *plot.comparison(model, field, ax=Figure().subplots(3))[:2],
    ]
    assert {(ax.images[0].cmap.name, sum(ax.images[0].get_clim()) == 0) for ax in axes} == {(name, not offset)}
