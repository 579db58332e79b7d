"""From solvers' and models' own files to a plan, and out to ParaView."""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gpurecon as gr


@pytest.mark.parametrize(
    ("name", "words", "n_points"),
    [
        ("openfoam_cylinder.tar.xz", "cylinder --var U --span 101:", 3 * 3936),
        ("jet_piv_text.tar.xz", "jet", 2 * 6840),
        ("icon_test.tar.xz", "icon_test.nc --var t2m --region lat=0:", None),
        ("era5-2mt-2019-03-uk.grib", "era5.grib --span :2019-03-04", 33 * 49),
    ],
)
def test_one_command_makes_a_plan(gpurecon, data_dir, name, words, n_points):
    pytest.importorskip("pyvista" if "foam" in name else "cfgrib" if "grib" in name else "xarray")
    if name.endswith(".xz"):
        with tarfile.open(data_dir / "formats" / name) as archive:
            archive.extractall(filter="data")
    else:
        Path("era5.grib").symlink_to(data_dir / "formats" / name)
    facts = gpurecon.json(f"place {words} --sensors 4 --out plan")
    assert facts["n_points"] == n_points or min(sensor["lat"] for sensor in facts["sensors"]) > 0
    assert Path("plan/sensors.vtp").exists() == ("foam" in name)
    again = gpurecon.json(f"reconstruct {words} --sensors 4 --existing plan/sensors.csv")
    assert [(row["index"], row.get("moved", row.get("moved_km"))) for row in again["sensors"]] == [
        (row["index"], 0) for row in facts["sensors"]
    ]
    assert gpurecon.json(f"score plan {words.split()[0]}")["n_snapshots"] >= facts["n_snapshots"]


def test_the_terminal_shows_the_new_sensors(gpurecon, sea, no_report):
    pd.DataFrame({"lat": 40.0, "lon": np.arange(12) * 15.0}).to_csv("old.csv", index=False)
    assert "S14" in gpurecon("place sea.nc --sensors 14 --existing old.csv --out plan").out


def test_a_station_on_another_level_is_outside_the_region(gpurecon, sea):
    xr.concat([sea, 2 * sea], pd.Index([5.0, 200], name="depth")).to_netcdf("deep.nc")
    Path("old.csv").write_text("name,lat,lon,depth\na,0,0,4\nb,10,0,150\n")
    assert "outside --region depth=5: 'b'" in gpurecon.refusal(
        "place deep.nc --region depth=5 --existing old.csv --out p"
    )


def test_an_unknown_dimension_names_its_flags(gpurecon, sea):
    xr.concat([sea, 2 * sea], "band").to_netcdf("two.nc")
    assert "--axes band=space" in gpurecon.refusal("reconstruct two.nc")
    assert list(gpurecon.json("reconstruct two.nc --axes band=component --sensors 3")["expected_rmse"]) == [
        "sst_x",
        "sst_y",
    ]


def test_modes(gpurecon, sea, no_report):
    basis = gr.pod(sea, 2)
    assert gpurecon.json("modes sea.nc --modes 2 --out modes.nc")["n_modes"] == 2
    found = xr.load_dataset("modes.nc")
    np.testing.assert_allclose(found["sst"], basis.modes, atol=1e-12)
    np.testing.assert_allclose(found["sst_mean"], sea.mean("time"))
    np.testing.assert_allclose(found["singular_value"][:2], basis.singular_values)
    np.testing.assert_allclose(found["coefficient"], basis.coefficients)
    np.testing.assert_array_equal(found["time"], sea["time"])
    gpurecon("place sea.nc --sensors 3 --out plan")
    assert gpurecon.json("modes plan --modes 2 --out again.nc")["spectrum"][1]["energy"] == pytest.approx(
        found["energy"][1]
    )
    assert "would overwrite the input" in gpurecon.refusal("modes sea.nc --out sea.nc --force")
    for source in ("sea.nc", "plan"):
        assert "at least 1; got 0" in gpurecon.refusal(f"modes {source} --modes 0 --out bad.nc")
        assert "give one of the two" in gpurecon.refusal(f"modes {source} --modes 2 --energy 0.5 --out bad.nc")
