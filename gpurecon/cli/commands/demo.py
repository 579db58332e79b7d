"""`gpurecon demo`."""

from itertools import count
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from ... import plot
from ...api.fit import fit
from ...datasets import cylinder_wake
from ...model.model import Model
from ...model.summary import numbers
from ...plot.style import new_axes, save_png
from ...sensors.reading_tables import read_for
from ..options import Machine, option
from ..outcome import Outcome, of_files
from ..writing import check_folder, staged

_SENSORS = 10
_NOISE = 0.01
_TRAINING = 240


def demo(
    *,
    out: Annotated[Path | None, option("DIR", "A new folder. Default: gpurecon-demo, gpurecon-demo-2, ...")] = None,
    machine: Machine,
) -> Outcome:
    """Try it all on the built-in wake of a cylinder.

    It places sensors, makes up noisy readings of later snapshots, and rebuilds the flow from them.
    """
    import xarray

    from .. import estimating, plan

    keywords = {"n_sensors": _SENSORS, "noise": _NOISE, **machine.keywords}
    folder = out or _new_folder()
    if folder.is_dir() and any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty; name a new folder")
    check_folder(folder, (), False, ())
    wake = cylinder_wake(labelled=True)
    training, later = wake.isel(time=slice(_TRAINING)), wake.isel(time=slice(_TRAINING, None))
    setting = (
        f"The wake of a cylinder at Reynolds number 100: {_SENSORS} sensors that read u and v, "
        f"with noise of {_NOISE:g} times the speed of the stream"
    )
    model = fit(training, **keywords)
    with staged(folder, False) as (stage, written):
        settings = {"data": f"the first {_TRAINING} snapshots of the built-in wake", "--noise": f"{_NOISE:g}"}
        placed = plan.write_plan(stage, model, training, keywords, "The wake of a cylinder", settings)
        _write_readings(model, later, readings := stage("readings.csv"))
        rebuilt = estimating.write_estimate(model, read_for(model.observation, readings), field := stage("field.nc"))
        estimate = xarray.load_dataset(field)
        _draw(model, later, estimate, stage("wake.png"))
    rmse = {name: float(np.sqrt(((estimate[name] - later[name]) ** 2).mean())) for name in later}
    verdict = Outcome(
        {"noise": _NOISE, "rmse": rmse},
        [f"Their RMSE against the true flow: {numbers(rmse)}"],
    )
    hint = Outcome({}, ["", f"Open {folder / plan.REPORT} in a browser."])
    return Outcome({}, [setting, ""]) + placed + rebuilt + verdict + of_files(written) + hint


def _new_folder() -> Path:
    folders = (Path("gpurecon-demo" + f"-{number}" * (number > 1)) for number in count(1))
    return next(folder for folder in folders if not (folder.exists() or folder.is_symlink()))


def _write_readings(model: Model, truth: Any, path: Path) -> None:
    from ...files import readings_template, write_table

    # (times, sensors, variables), which is the order of the template's columns.
    exact = model.measure(truth).to_dataarray().transpose("time", "sensor", "variable").values
    noisy = exact + np.random.default_rng(0).normal(scale=_NOISE, size=exact.shape)
    columns = [truth["time"].values, *noisy.reshape(len(noisy), -1).round(5).T]
    template = readings_template(model.sensor_names, list(truth))
    write_table(template.assign(**dict(zip(template, columns, strict=True))), path)


def _draw(model: Model, truth: Any, estimate: Any, path: Path) -> None:
    axes = new_axes(3, (7, 2.9))
    plot.comparison(model, truth, estimate[list(truth)], variable="v", snapshot=-1, ax=axes)
    axes[0].figure.suptitle(f"An unseen snapshot of the wake, from {_SENSORS} noisy sensors", x=0.4, y=0.97)
    save_png(axes[0].figure, path)
