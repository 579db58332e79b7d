"""Fields in text: a table for each step, or one of stations over time."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpurecon as gr
from gpurecon.files import open_field

pytestmark = pytest.mark.usefixtures("here")
Y, X = (axis.ravel() / 2 for axis in np.mgrid[:3, :4])
TSI = 'TITLE="a" VARIABLES="X mm", "Y mm", "U m/s", "V m/s", "CHC", DATASETAUXDATA A="PIV" ZONE I=4, J=3, F=POINT'
DIALECTS = {
    "plain": ("x[mm]\ty[mm]\tU[m/s]\tV[m/s]\t", "\t", ".", None),
    "savetxt": ("# x y u v", " ", ".", None),
    "no header": (None, "   ", ".", None),
    "spaced units": ("x [mm]  y [mm]  u [m/s]  v [m/s]", "  ", ".", None),
    "OpenPIV": ("# x\ty\tu\tv\tmask", "\t", ".", (0, 1)),
    "PIVlab": (
        "PIVlab, ASCII chart\nFRAME: 1, A: a.png\nx [m],y [m],u [m/s],v [m/s],Vector type [-]",
        ",",
        ".",
        (1, 0),
    ),
    "DaVis": ('#DaVis 8.4.0 2D-vector 16 3 4 "position" "mm" "position" "mm" "velocity" "m/s"', "\t", ",", None),
    "DaVis CSV": ("x [mm];y [mm];Velocity u [m/s];Velocity v [m/s]", ";", ",", None),
    "Tecplot": ('TITLE = "B1"\nVARIABLES = "x", "y", "Vx", "Vy", "isValid"\nZONE T="F", I=4, J=3', " ", ".", (1, 0)),
    "Insight": (TSI, ", ", ".", (1, -1)),
    "ParaView": ('"Points:0","Points:1","U:0","U:1"', ",", ".", None),
}


@pytest.fixture
def velocity(waves):
    return waves(11, 2, 12).astype(float).round(3)


def write_steps(velocity, dialect="plain", encoding="utf-8"):
    header, separator, decimal, marks = DIALECTS[dialect]
    for number, values in enumerate(velocity):
        columns = [X, Y, *values, *([np.where(np.arange(12) == 5, marks[1], marks[0])] if marks else [])]
        rows = [separator.join(f"{x:g}".replace(".", decimal) for x in row) for row in np.transpose(columns)]
        Path(f"B{number}.dat").write_text("\r\n".join([*filter(None, [header]), *rows, ""]), encoding, newline="")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_piv_dialects(velocity, dialect, encoding):
    write_steps(velocity, dialect, encoding)
    field = open_field(".")
    velocity[..., 5] = np.nan if DIALECTS[dialect][3] else velocity[..., 5]
    np.testing.assert_array_equal(field.to_dataarray().transpose("time", ...), velocity.reshape(11, 2, 3, 4))
    assert (field["x"].values.tolist(), field["y"].values.tolist()) == ([0, 0.5, 1, 1.5], [0, 0.5, 1])


def test_rows_and_columns_in_another_order(velocity):
    write_steps(velocity)
    pd.read_csv("B3.dat", sep="\t").iloc[::-1, [1, 0, 3, 2]].to_csv("B3.dat", sep="\t", index=False)
    np.testing.assert_array_equal(open_field(".")["V"][3].values.ravel(), velocity[3, 1])


@pytest.mark.parametrize("dialect", ["plain", "savetxt"])
@pytest.mark.parametrize("damage", ["cut", "last cell", "text", "empty", "units", "first row"])
def test_a_damaged_step_is_named(velocity, dialect, damage):
    write_steps(velocity, dialect)
    text = Path("B4.dat").read_text()
    changed = {
        "cut": text[: len(text) // 2],
        "last cell": text.rsplit(None, 1)[0],
        "text": text + "error\n",
        "empty": "",
        "first row": text.replace("\n0", "\n?", 1),
        "units": text.replace("m/s", "px").replace(" u ", " u[px] "),
    }
    Path("B4.dat").write_text(changed[damage])
    with pytest.raises((OSError, ValueError), match=r"B4\.dat"):
        open_field(".").load()


@pytest.fixture
def stations(waves):
    dates = pd.date_range("2020-01-01", periods=20, name="time")
    return pd.DataFrame(waves(20, 6).astype(float).round(3), dates, [f"ST{n}" for n in range(6)])


PLACES = pd.DataFrame(
    {"lat": [10, 11.5, 14, 10.2, 19, 13], "lon": [5, 9, 6.5, 20, 7, 12]}, [f"ST{n}" for n in range(6)]
)


@pytest.mark.parametrize("form", ["listed", "unnamed dates", "rows", "long", "xlsx"])
def test_a_table_of_stations(stations, form):
    path, coords = (
        "t.xlsx" if form == "xlsx" else "t.csv",
        ["sites.csv"] * (form in ("listed", "unnamed dates", "xlsx")),
    )
    PLACES.iloc[::-1].to_csv("sites.csv", index_label="name")
    if form == "long":
        rows = stations.melt(ignore_index=False, var_name="station", value_name="t")
        rows.join(PLACES, on="station").to_csv(path)
    elif form == "rows":
        pd.concat([PLACES.T, stations]).to_csv(path, index_label="station")
    else:
        table = stations.rename_axis(None) if form == "unnamed dates" else stations
        table.to_excel(path) if form == "xlsx" else table.to_csv(path)
    field = open_field(path, coords=coords)["t"]
    pd.testing.assert_frame_equal(
        field.to_pandas(), stations, check_names=False, check_freq=False, check_index_type=False
    )
    np.testing.assert_array_equal(np.c_[field.lat, field.lon], PLACES)
    model = gr.fit(field, 4)
    assert model.sensor_names == [stations.columns[index] for index in model.sensors]
    stations.to_csv("later.csv")
    np.testing.assert_allclose(model.predict("later.csv"), stations, atol=0.02)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,A,B\n2020-01-01,1,2\n2020-01-01,3,4", "line 3: this time is on line 2 too"),
        ("time,station,lat,lon,t\n1,A,1,2,3\n2,A,1,3,3", "line 3: 'A' has another lon than on line 2"),
        ("time,A,A\n2020-01-01,1,2", "repeats"),
        ("time,A,B\n01/02/2020,1,2\n02/02/2020,3,4", "dayfirst"),
    ],
)
def test_faults_in_a_table_of_stations(text, message):
    Path("t.csv").write_text(text)
    with pytest.raises(ValueError, match=rf"t\.csv.*{message}"):
        open_field("t.csv")
