from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import gpurecon as gr
from gpurecon.files import open_field

eccodes = pytest.importorskip("eccodes")
pytestmark = pytest.mark.usefixtures("here")


def write(path, messages):
    """Each message is its keys and its (3, 4) values."""
    grid = {"Ni": 4, "Nj": 3, "iDirectionIncrementInDegrees": 1, "jDirectionIncrementInDegrees": 1}
    for end, lat, lon in (("First", 52, 0), ("Last", 50, 3)):
        grid |= {f"latitudeOf{end}GridPointInDegrees": lat, f"longitudeOf{end}GridPointInDegrees": lon}
    with open(path, "wb") as file:
        for keys, values in messages:
            message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
            for key, value in (grid | {"dataTime": 0, "bitsPerValue": 24} | keys).items():
                eccodes.codes_set(message, key, value)
            eccodes.codes_set_values(message, values.ravel().astype(float))
            eccodes.codes_write(message, file)
            eccodes.codes_release(message)


def forecast(values, name="2t"):
    return [
        ({"shortName": name, "dataDate": 20200101 + n // 4, "step": 6 * (n % 4)}, one) for n, one in enumerate(values)
    ]


@pytest.mark.parametrize("per_file", [12, 4, 1])
def test_forecasts_in_any_split_are_one_record(waves, per_file):
    messages = forecast(values := waves(12, 3, 4))
    for start in (starts := range(0, 12, per_file)):
        write(f"gfs.f{start:03}", messages[start : start + per_file])
    field = open_field(paths := sorted(Path().iterdir()))["t2m"]
    np.testing.assert_allclose(field, values, atol=1e-4)
    np.testing.assert_array_equal(field[field.dims[0]], np.arange("2020-01-01T00", "2020-01-04T00", 6, "M8[h]"))
    assert len(paths) == len(starts) == len(list(Path().iterdir()))


def test_variables_on_unlike_levels(waves):
    temperature, wind = waves(8, 3, 4), waves(8, 3, 4)
    write("a.grib2", [*forecast(temperature), *forecast(wind, "10u")])
    field = open_field("a.grib2", variables=["u10", "t2m"])
    np.testing.assert_allclose(field.to_dataarray(), [wind, temperature], atol=1e-4)
    assert [path.name for path in Path().iterdir()] == ["a.grib2"]


def test_a_cut_off_file_is_named(waves):
    write("a.grib", forecast(waves(8, 3, 4)))
    Path("a.grib").write_bytes(Path("a.grib").read_bytes()[:-20])
    with pytest.raises(OSError, match=r"a\.grib"):
        open_field("a.grib")


def test_era5(data_dir):
    path = data_dir / "formats/era5-2mt-2019-03-uk.grib"
    expected = xr.load_dataset(path, engine="cfgrib", indexpath="")["t2m"][:48]
    field = open_field(path, span=(None, "2019-03-02"))["t2m"]
    np.testing.assert_array_equal(field, expected)
    np.testing.assert_array_equal(gr.fit(field, 3).sensors, gr.fit(expected, 3).sensors)
