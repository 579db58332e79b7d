"""The options that state the user's question, and `prune`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gpurecon as gr
from gpurecon.cli.outcome import Outcome


@pytest.fixture
def flow(gpurecon, rng):
    courses = rng.normal(size=(3, 30))
    arrays = {name: rng.normal(size=(size, 3)) @ courses for name, size in (("u", 80), ("pw", 40))}
    arrays |= {"cd": courses[0] + 1, "t": np.arange(30) / 2, "xy": rng.random((80, 2)), "wall": rng.random((40, 2))}
    np.savez("flow.npz", **arrays)
    pd.DataFrame({"time": arrays["t"], "Cl": courses[1]})[::-1].to_csv("forces.csv", index=False)
    return arrays | {"lift": courses[1], "near": arrays["u"][arrays["xy"][:, 0] < 0.5].mean(axis=0)}


TAPS = "place flow.npz --var u,pw --coords xy,wall --time-axis 1 --measured pw --sensors 3 --out plan"


def test_from_taps_to_a_table_of_forces(gpurecon, flow):
    facts = gpurecon.json(f"{TAPS} --outputs cd --output lift=forces.csv:cl --output near=u:x=0:0.5 --focus cd,lift")
    assert list(facts["expected_rmse"]) == ["u", "pw", "cd", "lift", "near"]
    assert "could" not in Path("plan/report.html").read_text()
    assert Path("plan/readings_template.csv").read_text().split() == ["time,S01,S02,S03"]
    sensors = pd.read_csv("plan/sensors.csv")
    np.testing.assert_allclose(sensors[["x_pw", "y_pw"]], flow["wall"][sensors["index"]], rtol=1e-6)
    pd.DataFrame(flow["pw"][sensors["index"]].T, pd.Index(flow["t"], name="time"), sensors["name"]).to_csv("taps.csv")
    for out, path in (("only.csv", "only.csv"), ("field.nc", "field.nc.outputs.csv")):
        assert path in gpurecon.json(f"predict plan taps.csv --out {out}")["written"]
        table = pd.read_csv(path)
        assert list(table) == ["time", "cd", "cd_std", "lift", "lift_std", "near", "near_std"]
        for name in ("cd", "lift", "near"):
            np.testing.assert_allclose(table[name], flow[name], atol=1e-8)
    np.testing.assert_allclose(xr.load_dataset("field.nc")["u"], flow["u"], atol=1e-8)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("--outputs drag", "no variable 'drag'"),
        ("--outputs u", "is a field"),
        ("--outputs lift=forces.csv:Cm", "no column 'Cm'"),
        ("--outputs x=0:1", "give a name and then a box"),
        ("--outputs far=u:x=5:6", "--outputs x=5:6 holds no point"),
        ("--outputs cd,cd", "twice"),
        ("--focus cd", "--focus names 'cd'"),
        ("--focus z=0:1", "--focus names 'z'"),
        ("--measured p", "--measured names 'p'"),
    ],
)
def test_mistakes(gpurecon, flow, more, words):
    assert words in gpurecon.refusal(f"{TAPS} {more}")
    assert not Path("plan").exists()


def test_prune(gpurecon, sea):
    Path("array.csv").write_text("name,lat,lon\n" + "".join(f"B{n},1,{30 * n + 2}\n" for n in range(10)))
    line = "prune sea.nc --candidates array.csv --keep B9 --output box=lat=-10:10,lon=-30:30 --focus box --out plan"
    assert "either --sensors" in gpurecon.refusal(line)
    assert "only 10 fit" in gpurecon.refusal(f"{line} --sensors 11".replace("--candidates", "--existing"))
    run = gpurecon(f"{line} --sensors 4")
    assert "Removed, in this order" in run.out
    assert "could" not in Path("plan/report.html").read_text()
    table = pd.read_csv("plan/sensors.csv")
    assert table["status"].tolist() == ["kept"] * 4 + ["removed"] * 6
    assert (table["name"][0], table["lat"][0], table["lon"][0]) == ("B9", 1, 272)
    model, box = gr.load("plan/model.npz"), sea.sel(lat=[10, 0, -10], lon=[330, 345, 0, 15, 30])
    truth = box.weighted(np.cos(np.deg2rad(box.lat))).mean(["lat", "lon"])
    np.testing.assert_allclose(model.predict_outputs(model.measure(sea))["box"], truth, atol=1e-3)


def test_a_mask_as_focus_and_output(gpurecon, sea):
    ((sea.lat > 0) & (sea.lon < 180)).rename("basin").to_netcdf("basin.nc")
    facts = gpurecon.json("place sea.nc --sensors 2 --focus basin.nc --outputs mean=basin.nc:basin --out plan")
    assert facts["focus"] == "a part of sst"
    assert "could" not in Path("plan/report.html").read_text()
    assert "no outputs" not in gpurecon("reconstruct sea.nc --sensors 3 --hold-out 0.2 --focus lat=0:50").err


def test_the_report_names_files_without_their_folders(gpurecon, sea, monkeypatch):
    shown = []
    monkeypatch.setattr("gpurecon.cli.plan.write_plan", lambda *given: shown.append(given[-1]) or Outcome({}, []))
    Path("a=b/c").mkdir(parents=True)
    (sea[0].drop_vars("time") > 0).astype(int).rename("wet").to_netcdf("a=b/c/mask.nc")
    pd.DataFrame({"name": ["0/165", "N/S", "x"], "lat": [0, 10, 20], "lon": 165}).to_csv("a=b/sites.csv", index=False)
    files = "--candidates a=b/sites.csv --allowed ./a=b//c/mask.nc:wet --output K/day=a=b/c/mask.nc:wet"
    gpurecon.json(f"prune sea.nc {files} --keep N/S --focus K/day --span 2020-01-02/2020-01-23 --sensors 2 --out plan")
    files = {
        "data": "sea.nc",
        "--candidates": "sites.csv",
        "--allowed": "mask.nc:wet",
        "--outputs": "K/day=mask.nc:wet",
    }
    assert (
        shown[0].items() >= (files | {"--keep": "N/S", "--focus": "K/day", "--span": "2020-01-02/2020-01-23"}).items()
    )
