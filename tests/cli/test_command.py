"""The command as a whole: help, `demo`, `info`, and mistakes."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
import xarray as xr

import gpurecon as gr
from gpurecon.cli import main
from gpurecon.cli.app import application


def test_help_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "gpurecon", "place", "--help"]
    run = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "--min-distance" in run.stdout
    assert "typer" in imported
    assert not imported & {"scipy", "xarray", "pandas", "matplotlib", "netCDF4", "dask", "cupy", "rich.console"}


def test_a_command_in_a_process_of_its_own_leaves_a_whole_file(sea):
    subprocess.run([sys.executable, "-m", "gpurecon", "reconstruct", "sea.nc", "--out", "rebuilt.nc"], check=True)
    xr.testing.assert_allclose(xr.load_dataarray("rebuilt.nc"), sea)


def test_without_the_extra_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "typer", None)
    with pytest.raises(SystemExit, match=r'for typer.*pip install "\.\[cli\]"'):
        main(["demo"])


def test_the_reference_names_every_command_and_option():
    text = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    for name, command in typer.main.get_command(application()).commands.items():
        assert f"## {name}\n" in text
        options = [option for own in command.params for option in (*own.opts, *own.secondary_opts)]
        assert [option for option in options if option.startswith("--") and f"`{option}" not in text] == []


def test_demo(gpurecon):
    Path("gpurecon-demo").mkdir()
    facts = gpurecon.json("demo")
    folder = Path("gpurecon-demo-2")
    names = "field.nc model.npz readings.csv readings_template.csv report.html sensors.csv wake.png"
    assert sorted(path.name for path in folder.iterdir()) == names.split()
    assert (folder / "wake.png").read_bytes().startswith(b"\x89PNG")
    assert "data:image" in (folder / "report.html").read_text(encoding="utf-8")
    truth = gr.datasets.cylinder_wake(labelled=True).isel(time=slice(240, None))
    field = xr.load_dataset(folder / "field.nc")
    for name in "uv":
        rmse = np.sqrt(np.nanmean((field[name].values - truth[name].values) ** 2))
        assert facts["rmse"][name] == pytest.approx(rmse, rel=1e-3)
        assert rmse == pytest.approx(facts["expected_rmse"][name], rel=0.5)
        assert rmse < facts["baseline_rmse"][name] / 5
    assert "not empty" in gpurecon.refusal(f"demo --out {folder}")


def test_info_shows_text_as_it_is(gpurecon, sea):
    xr.Dataset({"sst": sea.assign_attrs(long_name="[bold]hot[/] :fire: \x1b[2J"), "ice": sea}).to_netcdf("two.nc")
    text = gpurecon("info two.nc").out
    assert r"[bold]hot[/] :fire: \x1b[2J" in text
    assert "time 24 x lat 11 x lon 24" in text
    assert "2020-01-01 to 2020-01-24" in text
    assert [own["name"] for own in gpurecon.json("info two.nc")["variables"]] == ["sst", "ice"]
    assert "sst, ice. Choose one or more with --var." in gpurecon.refusal("place two.nc --out plan")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("place [/b]lost.nc --out plan", "[/b]lost.nc does not exist"),
        ("place sea.nc --out no/plan", "does not exist"),
        ("place sea.nc --out sea.nc", "is a file; name a folder"),
        ("place sea.nc --out plan --sensors 0", "--sensors must be a whole number of at least 1; got 0"),
        ("place sea.nc --out plan --sensors 999", "--sensors 999, but only 260 fit"),
        ("place sea.nc --out plan --sensors 50 --min-distance 9000", "no allowed point is --min-distance 9000"),
        ("place sea.nc --out plan --placer diem", "unknown --placer 'diem' (did you mean 'deim'?)"),
        ("place sea.nc --out plan --modes 2 --energy 0.9", "got --modes 2 and --energy 0.9"),
        ("place sea.nc --out plan --sparsity 2", "takes no --sparsity"),
        ("place sea.nc --out plan --noise 0,1", "--noise is '0,1'"),
        ("place sea.nc --out plan --noise u=1", "one for each of sst"),
        ("place sea.nc --out plan --noise -1", "--noise must be finite and at least 0"),
        ("place sea.nc --out plan --memory lots", "--memory must be"),
        ("place sea.nc --out plan --device tpu", "use one of auto, cpu, gpu"),
        ("place sea.nc --out plan --region -30,30,0,90", "NAME=FROM:TO"),
        ("place sea.nc --out plan --region depth=0:5", "no position in the data; they have lat, lon"),
        ("place sea.nc --out plan --region lat=60:70", "whose lat runs from -50 to 50"),
        ("place sea.nc --out plan --allowed wide.npy", "--allowed has the sizes"),
        ("place sea.nc --out plan --allowed sea.nc:sst", "has 24 times"),
        ("place wide.npy --out plan", "with --time-axis: 0 for the first"),
        ("place wide.npy --out plan --time-axis 0 --min-distance 1", "name the arrays that hold them with --coords"),
        ("reconstruct sea.nc --hold-out 25", "a share between 0 and 1"),
        ("reconstruct sea.nc --test sea.nc", "the same file"),
        ("reconstruct sea.nc --out field.csv", "ends in .nc or .npy"),
        ("score lost.npz sea.nc", "lost.npz: No such file"),
        ("predict sea.nc sea.nc --out field.nc", "not a gpurecon model"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(gpurecon, sea, line, message):
    np.save("wide.npy", np.arange(21.0).reshape(3, 7) ** 2)
    assert message in gpurecon.refusal(f"{line} --json")
    assert sorted(path.name for path in Path().iterdir()) == ["sea.nc", "wide.npy"]


@pytest.mark.parametrize("name", ["n_sensors.nc", "runs/n_modes/a.nc", "`time_axis`.nc"])
def test_names_of_files_are_not_taken_for_keywords(gpurecon, name):
    assert name in gpurecon.refusal(f"place {name} --out plan")


def test_real_files(gpurecon, data_dir):
    Path("data").symlink_to(data_dir)
    storm = gpurecon.json("reconstruct data/formats/Tstorm.cdf --sensors 20 --hold-out 0.25")
    assert (storm["n_land"], storm["n_empty"]) == (224, 1)
    assert storm["score"]["rmse"]["t"] < storm["score"]["baseline_rmse"]["t"] / 2
    assert "1 snapshot" in gpurecon.refusal("place data/oisst_daily_19810901.nc --var sst --out plan")
    assert "--var" in gpurecon.refusal("place data/cylinder_re100.npz --out plan")


def test_letters_that_the_terminal_lacks_are_escaped(gpurecon, sea, monkeypatch):
    sea.assign_attrs(units="°C").to_netcdf("degrees.nc")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(shown := io.BytesIO(), "ascii"))
    assert gpurecon("info degrees.nc").status == 0
    assert rb"\xb0C" in shown.getvalue()


def test_info_without_a_file_says_why_no_gpu_is_used(gpurecon, simulator):
    assert gpurecon.json("info")["device"] == "Stand-in (CuPy)"
    simulator.machine.n_cards = 0
    facts = gpurecon.json("info")
    assert (facts["device"], facts["versions"]["numpy"]) == ("CPU (NumPy)", np.__version__)
    assert f"No GPU is used: {facts['gpu_fault']}" in gpurecon("info").out
    assert "cudaErrorNoDevice" in facts["gpu_fault"]


def test_info_without_a_file_needs_no_extra(gpurecon, monkeypatch):
    monkeypatch.setitem(sys.modules, "typer", None)
    run = gpurecon("info")
    assert (run.status, f"numpy {np.__version__}" in run.out) == (0, True)
