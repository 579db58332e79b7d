"""The files that describe a plan: the model, its sensors, a table for their readings, and the report."""

import csv
import io
from pathlib import Path
from typing import Any

from .. import plot
from ..backend import report, reporting
from ..files import readings_template, write_table
from ..files.meshes.carried import is_mesh
from ..model.model import Model
from ..model.sensor_files import with_usual_names, write_sensors
from ..sensors.point_sensors import PointSensors
from .outcome import Outcome, of_model
from .writing import Stage

MODEL, SENSORS, GEOJSON, VTP, TEMPLATE, REPORT = NAMES = (
    "model.npz",
    "sensors.csv",
    "sensors.geojson",
    "sensors.vtp",
    "readings_template.csv",
    "report.html",
)
_ROWS_SHOWN = 10


def refuse_filled_template(folder: Path) -> None:
    template = folder / TEMPLATE
    # A name in the header may hold a line break.
    text = template.read_text(errors="replace") if template.is_file() else ""
    if sum(any(map(str.strip, row)) for row in csv.reader(io.StringIO(text))) > 1:
        raise FileExistsError(f"{template} has been filled in; rename it, since no readings are replaced.")


def write_plan(
    stage: Stage, model: Model, data: Any, keywords: dict[str, Any], title: str, settings: dict[str, str]
) -> Outcome:
    """`keywords` are those that `model` was fitted with, and `settings` the same for people."""
    report("writing the report", 0, 1)
    # The report's own trial fits would look like the work starting over.
    with reporting(lambda *_: None):
        page = plot.report(model, data, title=title, settings=settings, options=keywords)
    stage(REPORT).write_text(page, encoding="utf-8", errors="replace")
    report("writing the model", 0, 1)
    model.save(stage(MODEL))
    sensors = model.observation
    assert isinstance(sensors, PointSensors)
    table, labels = model.sensor_table(), sensors.space.layout.variables[0].labels
    has_mesh = labels is not None and any(map(is_mesh, labels.coords.values()))
    on_sphere = sensors.geometry is not None and sensors.geometry.on_sphere
    for name in [SENSORS, *[GEOJSON] * on_sphere, *[VTP] * has_mesh]:
        write_sensors(table, sensors, stage(name))
    write_table(_template(model), stage(TEMPLATE))
    table = with_usual_names(table, sensors)
    # Every installed station is shown, with how far it was moved, and then the first of the new ones.
    text = _first_rows(table.filter(regex="^(?!nearest_|rmse_after)"), sensors.n_installed + _ROWS_SHOWN)
    if model.removals is not None:
        removed = table.iloc[: sensors.size - 1 : -1].filter(regex="^(name$|rmse_after)")
        text += ["", "Removed, in this order:", *_first_rows(removed, 2 * _ROWS_SHOWN)]
    return of_model(model) + Outcome({"sensors": table.to_dict("records")}, ["", *text, ""])


def _first_rows(table: Any, count: int) -> list[Any]:
    rest = [f"... and {len(table) - count} more in {SENSORS}"] * (len(table) > count)
    return [table.head(count).to_dict("records"), *rest]


def _template(model: Model) -> Any:
    """With variables on several grids, a sensor has a column only for those that it reads."""
    names, variables = model.sensor_names, list(map(str, model.observation.space.layout.names))
    template = readings_template(names, variables)
    unread = [
        f"{name}_{variable}"
        for variable, which in zip(variables, model.observation.sensors_of, strict=True)
        for name in set(names) - {names[sensor] for sensor in which}
    ]
    return template.drop(columns=unread)
