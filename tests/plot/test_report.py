import re

import numpy as np
import pytest
import xarray as xr

import gpurecon as gr
from gpurecon.plot import report
from gpurecon.report.checks import hindcast
from gpurecon.report.thinning import thinned


def page_of(data, **options):
    return report(gr.fit(data, **options), data, title="<i>title", settings={"<b>": "<u>"}, options=options)


def sample_of(data, n_sensors, **options):
    return thinned(gr.fit(data, n_sensors, **options), data, options)


def test_the_page_leads_with_the_error_and_keeps_names_as_text(ocean):
    data = ocean.rename(sst='"><script>$\\海$')
    existing = {"lat": [10.0], "lon": [170.0], "name": ["<script>"]}
    options = {"n_sensors": 4, "noise": 0.1, "existing": existing}
    page, model = page_of(data, **options), gr.fit(data, **options)
    lead = re.search('<p class="lead">(.*)</p>', page)[1]
    assert f"{model.errors.expected[0]:.3g} K, against {model.errors.baseline[0]:.3g} K" in lead
    assert not re.search("<(script|i|b|u)>|https?:", page)
    assert page.count('src="data:image/png') == 4
    assert "seasonal climatology" in page
    assert "(time 2004-12-01)" in page


def test_the_trial_equals_a_fit_on_the_first_three_quarters(ocean):
    data = ocean.assign(salt=(ocean.sst[:, :, ::2] ** 2).rename(lat="latitude").assign_attrs(units="psu"))
    trial, model = hindcast(sample_of(data, 4), 4), gr.fit(data.isel(time=slice(36)), 4)
    np.testing.assert_allclose(trial.rmse, list(model.score(data.isel(time=slice(36, None))).rmse.values()), rtol=1e-5)


def test_the_trial_reads_with_the_stated_noise(ocean):
    trial = hindcast(sample := sample_of(ocean, 8, noise=0.5), 8)
    assert trial.rmse[0] > 1.5 * trial.model.score(sample.data.isel(time=slice(36, None))).rmse["sst"]


def test_thinning_keeps_the_constraints(rng):
    coords = {"y": np.arange(150.0), "x": np.arange(200.0)}
    data = xr.Dataset({"h": (("time", "y", "x"), rng.normal(size=(12, 150, 200)))}, coords)
    # The allowed row and the existing sensor both lie between the lines of the coarser grid.
    options = {"allowed": data.y == 7, "existing": [203], "min_distance": 5.0}
    sample = sample_of(data, 5, **options)
    first, *new = sample.points[0][hindcast(sample, 5).model.sensors]
    assert first == 203
    assert np.all(np.array(new) // 200 == 7)
    assert np.diff(np.sort(new)).min() >= 5
    assert f"thinned grid of {sample.n_points:,} of the 30,000 points" in page_of(data, n_sensors=5, **options)
    assert sample.n_points < 16_000


@pytest.mark.parametrize("case", ["eight snapshots", "gaps", "existing only", "low rank", "two variables"])
def test_awkward_records_get_every_picture(case, rng):
    x, t = np.linspace(0, 6, 60)[:, None], np.linspace(0, 20, 8 if case == "eight snapshots" else 20)
    values = np.sin(x - t)
    if case == "gaps":
        values[rng.random(values.shape) < 0.2], values[:, -1] = np.nan, np.nan
    data = xr.Dataset({"h": (("x", "time"), values)}, {"x": x[:, 0]})
    if case == "two variables":
        data["g"] = data.h**2
    options = {"existing only": {"existing": [3, 20, 41]}, "low rank": {"n_modes": 2, "solver": "l2"}}.get(case, {})
    page = page_of(data, n_sensors=3, **options)
    assert page.count("<img") == 1 + 3 * len(data)
    assert not re.search(r"\bnan\b", re.sub("<img.*>", "", page))


def test_two_snapshots_leave_none_to_hold_out(rng):
    with pytest.warns(UserWarning, match="too few"):
        page = page_of(xr.Dataset({"h": (("x", "time"), rng.normal(size=(30, 2)))}), n_sensors=1)
    assert "too few different snapshots" in page
    assert not re.search(r"\bnan\b", re.sub("<img.*>", "", page))
    assert "No model could be fitted and tried without the end of the record" in page
