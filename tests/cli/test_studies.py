"""`reconstruct`, `fill` and `sweep`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gpurecon as gr


@pytest.fixture
def noisy(sea, rng):
    field = sea.copy(data=sea.values + 0.1 * rng.normal(size=sea.shape))
    field.to_netcdf("noisy.nc")
    for name, part in {"early": field[:18], "late_1": field[18:20], "late_2": field[20:]}.items():
        part.to_netcdf(f"{name}.nc")
    return field


@pytest.mark.parametrize(
    "data",
    ["noisy.nc --hold-out 0.25", "early.nc --test late_1.nc late_2.nc", "early.nc --test=late_2.nc late_1.nc"],
)
def test_held_out_snapshots_are_not_learnt_from(gpurecon, noisy, data):
    facts = gpurecon.json(f"reconstruct {data} --sensors 6 --placer deim --solver l2 --modes 3 --out field.nc")
    expected = gr.reconstruct(noisy[:18], 6, placer="deim", solver="l2", n_modes=3, test=noisy[18:])
    assert (facts["is_held_out"], facts["n_snapshots"]) == (True, 18)
    assert facts["score"]["rmse"] == {"sst": pytest.approx(expected.rmse)}
    xr.testing.assert_allclose(xr.load_dataarray("field.nc"), expected.field)


def test_an_error_on_training_data_is_called_so(gpurecon, sea):
    assert gpurecon("reconstruct sea.nc --sensors 3").out.startswith("On the training snapshots")


def test_fill_restores_hidden_values(gpurecon, sea, rng):
    is_hidden = rng.random(sea.shape) < 0.1
    sea.where(~is_hidden).to_netcdf("cloudy.nc")
    facts = gpurecon.json("fill cloudy.nc --out clear.nc")
    clear = xr.load_dataset("clear.nc")["sst"]
    assert facts["n_filled"] == (is_hidden & sea.notnull()).sum()
    xr.testing.assert_allclose(clear, sea, atol=0.01)
    np.testing.assert_array_equal(clear.values[~is_hidden], sea.values[~is_hidden])
    assert "overwrite the input" in gpurecon.refusal("fill cloudy.nc --out cloudy.nc --force")


def test_a_cluster_gives_the_same_result(gpurecon, noisy):
    distributed = pytest.importorskip("distributed")
    line = "noisy.nc --sensors 4 --region lon=-90:90 --device cpu"
    alone = gpurecon.json(f"reconstruct {line}")
    options = {"n_workers": 1, "processes": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", protocol="tcp", **options) as cluster:
        scheduler = f"--scheduler {cluster.scheduler_address}"
        placed = gpurecon.json(f"place {line} --out plan {scheduler}")
        scored = gpurecon.json(f"score plan noisy.nc {scheduler}")
        assert cluster.scheduler.n_tasks
    assert "4 sensors for sst" in Path("plan/report.html").read_text(encoding="utf-8")
    assert placed["device"].startswith("Dask")
    assert [row["index"] for row in placed["sensors"]] == [row["index"] for row in alone["sensors"]]
    assert scored["score"]["rmse"] == pytest.approx(alone["score"]["rmse"])


def test_sweep_writes_the_cells_of_the_library(gpurecon, noisy):
    line = "sweep noisy.nc --hold-out 0.25 --modes 2,3 --sensors 4:8:2 --placers qr,deim --out study"
    facts = gpurecon.json(line)
    expected = gr.sweep(noisy[:18], [2, 3], [4, 6, 8], ["qr", "deim"], test=noisy[18:]).to_pandas()
    pd.testing.assert_frame_equal(pd.read_csv("study/sweep.csv"), expected, check_dtype=False)
    assert [cell["rmse"] for cell in facts["cells"]] == pytest.approx(expected["rmse"].tolist())
    assert facts["written"] == ["study/sweep.csv", "study/sweep.png"]
    assert "FIRST:LAST:STEP" in gpurecon.refusal("sweep noisy.nc --modes 2-5")


def test_npy_files_need_not_share_a_name(gpurecon, noisy, no_report):
    X = noisy.values.reshape(24, -1).T
    np.save("train.npy", X[:, :18])
    np.save("unseen.npy", X[:, 18:])
    expected = {"train": pytest.approx(gr.reconstruct(X[:, :18], 4, test=X[:, 18:]).rmse)}
    assert gpurecon.json("reconstruct train.npy --test unseen.npy --sensors 4")["score"]["rmse"] == expected
    gpurecon.json("place train.npy --sensors 4 --out plan")
    assert gpurecon.json("score plan unseen.npy")["score"]["rmse"] == expected
