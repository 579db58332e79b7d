"""The examples in the docs run, and the package keeps its public names and light import."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpurecon as gr

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The shell blocks of the other pages install, test, benchmark, or name the user's own files.
WITH_COMMANDS = ("ocean.md", "flow.md", "moorings.md")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch, request):
    for module in ("xarray", "netCDF4", "matplotlib", "typer", "iris_sample_data", "distributed", "pyvista", "sklearn"):
        pytest.importorskip(module)
    if page.name == "taps.md":
        with np.load(request.getfixturevalue("data_dir") / "cylinder_runs.npz") as runs:
            np.savez(tmp_path / "flow.npz", **{name.removesuffix("_100"): runs[name] for name in runs})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("MPLBACKEND", "agg")
    script = ["import subprocess"]
    for kind, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        if kind == "python":
            script.append(code)
        elif page.name in WITH_COMMANDS:
            script.append(f"subprocess.run(['bash', '-ec', {code!r}], check=True)")
    done = subprocess.run([sys.executable, "-c", "\n".join(script)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_public_names():
    calls = "fill_gaps fit load place pod reconstruct sensor_curve solve sweep to_numpy"
    classes = "Analysis Basis Check Filled Model Reconstruction Score SensorCurve Sweep Tracker"
    assert sorted(gr.__all__) == sorted(f"{calls} {classes} bases datasets metrics plot".split())
    assert all(getattr(gr, name).__doc__ for name in gr.__all__)


def test_the_main_job_needs_no_optional_library():
    script = (
        "import sys, gpurecon as gr; print(gr.reconstruct(gr.datasets.cylinder_wake()['u'][::9])); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1].split()
    optional = {"xarray", "pandas", "matplotlib", "dask", "cupy", "typer", "pywt", "h5py", "netCDF4", "sklearn"}
    assert optional.isdisjoint(modules)
