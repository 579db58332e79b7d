import csv

import cftime
import numpy as np
import pandas as pd
import pytest

from gpurecon.files import read_readings, read_stations, readings_template, write_table

SENSORS = ["S01", "S02", "S03"]
VALUES = [[20.5, -1.25], [1013.5, np.nan], [np.nan, np.nan]]
TIMES = np.array(["2024-01-02", "2024-01-13"], "M8[us]")


@pytest.fixture
def table(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.replace("¶", "\r\n").encode(encoding))
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "time,S01,S02,S03¶2024-01-02,20.5,1013.5,¶2024-01-13,-1.25,,¶",
        "time,S01,S02¶2024-01-02,\uff120.5,1\u202f013.5¶2024-01-13,-1.25,¶Total,19.25,1013.5",
        "\ufeff s02 , Date ,s 1 (degC),notes¶NA,13/01/2024,\u22121.25,ok¶1013.5,02/01/2024,20.5,¶,,,",
        "Buoys, S01 and S02¶¶Zeit;S01;S02¶02.01.24;20,5;1.013,5¶13.01.24;-1,25;¶¶Exported today",
        'time,S01,S02¶UTC,degC,degC¶1/2/2024,20.5,"1,013.5"¶# moved¶1/13/2024,-1.25,#N/A',
        "date\ttime\tS01_sst\tS02_sst¶2 Jan 2024\t00:00\t2.05e1\t1013.5¶13 Jan 2024\t12:00 AM\t-1.25\t",
        "year month day S01  S02¶2024 1  2  20.5 1013.5¶2024 1 13 -1.25 NaN",
        ",time,S01,S02¶0,2024-01-02T01:00+01:00,20.5,1013.5¶1,2024-01-13T00:00Z,-1.25,",
        "time,sensor,value¶2024-01-13,S01,-1.25¶2024-01-02,s02,1013.5¶2024-01-02,S01,20.5",
        "Station;SST;Date¶S1;20,5;2024/01/02¶S2;1013,5;2024/01/02¶S1;-1,25;2024/01/13",
    ],
)
def test_saved_forms_give_the_clean_result(table, text):
    readings = read_readings(table(text), SENSORS, variables=["sst"])
    np.testing.assert_array_equal(readings.values["sst"], VALUES, strict=True)
    np.testing.assert_array_equal(readings.times, TIMES, strict=True)
    assert readings.absent == ("S03",)


def test_workbook(tmp_path):
    frame = pd.DataFrame({"time": TIMES, "S02": VALUES[1], "S01": VALUES[0]})
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["buoys"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    readings = read_readings(tmp_path / "a.xlsx", SENSORS)
    np.testing.assert_array_equal(readings.values["value"], VALUES)
    np.testing.assert_array_equal(readings.times, TIMES)


@pytest.mark.parametrize(
    "text",
    [
        "time,S02_v,S01_u,S01 V,S02_u¶7,4,1,3,2",
        "time,sensor,v,u¶7,S02,4,2¶7,S01,3,1",
        "time,sensor,variable,value¶7,S01,u,1¶7,S02,U,2¶7,S01,v,3¶7,S02,v,4",
    ],
)
def test_several_variables(table, text):
    readings = read_readings(table(text), SENSORS[:2], variables=["u", "v"])
    assert {name: values.tolist() for name, values in readings.values.items()} == {"u": [[1], [2]], "v": [[3], [4]]}


@pytest.mark.parametrize(
    ("text", "options", "times"),
    [
        ("time,S01¶01/02/2024,1", {"dayfirst": True}, [np.datetime64("2024-02-01")]),
        ("time,S01¶01/02/2024,1", {"dayfirst": False}, [np.datetime64("2024-01-02")]),
        ("time,S01¶2001-02-30,1", {}, [cftime.Datetime360Day(2001, 2, 30)]),
        ("time,S01¶2001-03-01,1", {"calendar": "noleap"}, [cftime.DatetimeNoLeap(2001, 3, 1)]),
        ("t;S01¶0,5;1¶1;2", {}, [0.5, 1]),
        ("time,S01,note¶0,1,cleaned May 2024¶1,1,¶2,1,", {}, [0, 1, 2]),
        ("case,S01¶warm,1¶cold,2", {}, ["warm", "cold"]),
        ("S01,S02¶1,2¶3,4", {}, None),
    ],
)
def test_times(table, text, options, times):
    np.testing.assert_array_equal(read_readings(table(text), SENSORS, **options).times, times)


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [("t,S01¶0,1.234", None, 1.234), ("t;S01¶0;1,234", None, 1.234), ("t;S01¶0;1.234", ",", 1234)],
)
def test_decimal_mark(table, text, decimal, value):
    assert read_readings(table(text), SENSORS, decimal=decimal).values["value"][0, 0] == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title¶time,S01¶01/02/2024,1", r"line 3: in '01/02/2024' .*--dayfirst or --monthfirst"),
        ("time,S01¶13/02/2024,1¶02/14/2024,1", r"line 3: '02/14/2024' is no date"),
        ("time,S01¶2024-01-01,1¶later,1", r"line 3: 'later' is not a date"),
        ("time,S01¶24-01-13,1", "line 2: '24-01-13' could start with its year"),
        ("time,S01¶0,10²", "is not a number"),
        ("time,S01¶2024-01-01 10:00 CET,1", r"line 2: .* is not a date"),
        ("time,S01¶0,1¶,2", "line 3: the time is empty"),
        ("time;S01¶0;1.234", r"line 2: '1\.234' .*--decimal"),
        ("time;S01¶0;1,5¶1;2,5¶2;3.5", r"line 4: '3\.5' .*--decimal"),
        ("time,S01¶0,1¶1,broken", r"line 3: 'broken' in column 'S01' is not a number"),
        ("time,S01¶0,broken¶1,1", r"line 2: 'broken'"),
        ("S01,S02¶broken,broken¶1,1", r"line 2: 'broken'"),
        ("time,S01¶0,1e999", "is not a number"),
        ("time,S01¶0,20,5", "line 2: it has more cells"),
        ("time,S01,SO2¶0,1,2", r"line 1: 'SO2' is not .* is it S02\?"),
        ("time,S01,S02,S03,S04¶0,1,2,3,4", "line 1: 'S04' is not"),
        ("time,sensor,value¶0,S01,1¶0,S22,1", "line 3: 'S22' is not"),
        ("time,sensor,variable,value¶0,S01,u,1¶1,S01,v,1", "line 2: the variable 'u' is not"),
        ("time,S01,s1¶0,1,2", "line 1: the column 's1' repeats 'S01'"),
        ("time,S01¶5,1¶5,2", "line 3: S01 at 5 is on line 2 too"),
        ("time,S01¶", "no rows follow"),
        ("1,2,3", "no header row"),
        ("", "no header row"),
    ],
)
def test_faults_name_their_place(table, text, message):
    with pytest.raises(ValueError, match=message):
        read_readings(table(text), SENSORS)


def test_other_columns_are_reported_and_leave_the_readings_alone(table):
    readings = read_readings(table("time,S01,S01 flag,battery¶0,1,ok,12"), SENSORS)
    assert (readings.values["value"][0, 0], readings.ignored) == (1, ("S01 flag", "battery"))


@pytest.mark.parametrize(
    "text",
    [
        "name,lat,lon¶Café,36.5,-4.25¶007,-12,170",
        "Moorings¶¶Longitude (°E);Station ID;LATITUDE;depth¶-4,25;Café;36,5;3¶170;007;-12;¶¶Checked in May",
        "site,lat_deg,lng¶Café,36.5°N,4.25 W¶007,12S,170E",
    ],
)
def test_stations(table, text):
    stations = read_stations(table(text), ["nav_lat", "nav_lon"])
    assert (stations.positions.tolist(), stations.names) == ([[36.5, -4.25], [-12, 170]], ("Café", "007"))


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ("name,lat,lon¶a,1,2¶Total,1,2", "utf-8", "line 3: .* totals"),
        ("name,lat¶a,1", "utf-8", "no column holds lon"),
        ("lat,lon¶120,10", "utf-8", "line 2: lat is 120"),
        ("name,lat,lon¶a,1,2¶b,,", "utf-8", "line 3: the station has no lat"),
        ("name,lat,lon¶a,1,2¶a,3,4", "utf-8", "line 3: .* on line 2 too"),
        ("name,lat,lon (°W)¶a,1,-150", "utf-8", "line 2: lon is -150 and also marked"),
        ("name lat lon depth¶a 1 2 3¶b 4 5", "utf-8", "line 3: it has 3 cells for 4 columns"),
    ],
)
def test_station_faults(table, text, encoding, message):
    with pytest.raises(ValueError, match=message):
        read_stations(table(text, encoding), ["lat", "lon"])


def test_written_names_are_no_formulas_and_read_back(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", "'d", "e;=2", "NA", 'f, "g"', "#4", "A-1", "A1", "41001"]
    path = tmp_path / "a.csv"
    write_table(pd.DataFrame({"name": names, "x": -np.arange(12.0)}), path)
    for separator in ",;":
        cells = [cell for row in csv.reader(path.read_text().splitlines(), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell[:1] in "=+@" or cell.startswith("-b")]
    stations = read_stations(path, ["x"])
    assert (list(stations.names), stations.positions[3, 0]) == (names, -3)
    template = readings_template(names, ["u"])
    template.loc[0] = range(13)
    write_table(template, path)
    np.testing.assert_array_equal(read_readings(path, names).values["value"][:, 0], range(1, 13))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "name,Latitude (°S),Longitude (°W)¶Café,10.5,150",
        "name;lat_S;lon [deg west]¶Café;10,5;150",
        "name,lat,NS,lon,EW¶Café,10.5,S,150,W",
        "name,lat,lon,N/S,E/W¶Café,10.5,150,south,west",
        "name,Latitude (°N),Longitude (degrees_east)¶Café,-10.5°,-150",
        "name,Latitude (N/S),Longitude (E/W)¶Café,S 10.5,150°W",
        "# name lat lon¶Café -10.5 -150",
    ],
)
def test_hemispheres_in_any_encoding(table, text, encoding):
    stations = read_stations(table(text, encoding), ["lat", "lon"])
    assert (stations.names, stations.positions.tolist()) == (("Café",), [[-10.5, -150]])


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_readings_from_savetxt(tmp_path, delimiter):
    np.savetxt(
        path := tmp_path / "r.txt", [[1, 2, 3]], delimiter=delimiter, header=delimiter.join(["S01", "S02", "S03"])
    )
    assert read_readings(path, ["S01", "S02", "S03"]).values["value"].tolist() == [[1], [2], [3]]


def test_a_name_that_wraps_is_one_line(table):
    assert read_stations(table('name,lat,lon¶"two¶lines",1,2'), ["lat", "lon"]).names == ("two lines",)


def test_utf_8_is_never_taken_for_another_encoding(table):
    assert read_stations(table("lat,lon¶1,\u22122.5"), ["lat", "lon"]).positions.tolist() == [[1, -2.5]]
