from pathlib import Path

import numpy as np
import xarray as xr

import gpurecon as gr


def test_fill_writes_all_that_python_gives_and_a_picture(gpurecon, sea, rng):
    cloudy = (sea + 50 + 0.1 * rng.standard_normal(sea.shape)).where(rng.random(sea.shape) > 0.2).rename("sst")
    mask = sea.notnull().all("time")
    cloudy[:, 6, 7] = np.nan
    xr.Dataset({"sst": cloudy, "sea": mask.astype("i1")}).to_netcdf("cloudy.nc")

    facts = gpurecon.json("fill cloudy.nc --mask cloudy.nc:sea --transform log --seed 3 --out clear.nc")

    expected, clear = gr.fill_gaps(cloudy, mask=mask, transform="log", seed=3), xr.load_dataset("clear.nc")
    xr.testing.assert_allclose(clear.sst, expected.field)
    xr.testing.assert_allclose(clear.sst_std, expected.std)
    xr.testing.assert_equal(clear.sst_was_filled, cloudy.isnull() & mask)
    assert clear.sst_was_filled[:, 6, 7].all()
    assert facts["seed"] == clear.sst.attrs["fill_seed"] == 3
    assert facts["rank_errors"] == {str(rank): {"sst": error} for rank, error in expected.rank_errors.items()}
    assert Path("clear.png").read_bytes().startswith(b"\x89PNG")
    # Other commands take the file as it is.
    assert gpurecon.json("modes clear.nc --modes 2 --out modes.nc")["n_modes"] == 2


def test_fill_keeps_a_picture_that_is_in_its_way(gpurecon, sea):
    Path("clear.png").write_text("mine")
    assert "clear.png" in gpurecon.refusal("fill sea.nc --out clear.nc")
    assert Path("clear.png").read_text() == "mine"
    assert gpurecon.json("fill sea.nc --out clear.nc --force")["n_filled"] == 0
