"""The files that describe a plan: the model, its sensors, a table for their readings, and the report."""

import json
from pathlib import Path
from typing import Any

from ..backend import report, reporting
from ..files import readings_template, write_table
from ..model.model import Model
from ..sensors.point_sensors import PointSensors
from .outcome import Outcome, of_model
from .screen import plain
from .writing import Stage

MODEL, SENSORS, GEOJSON, TEMPLATE, REPORT = NAMES = (
    "model.npz",
    "sensors.csv",
    "sensors.geojson",
    "readings_template.csv",
    "report.html",
)
_ROWS_SHOWN = 10


def refuse_filled_template(folder: Path) -> None:
    template = folder / TEMPLATE
    if template.is_file() and len(template.read_bytes().strip().splitlines()) > 1:
        raise FileExistsError(f"{template} has been filled in; rename it, since no readings are replaced.")


def write_plan(
    stage: Stage, model: Model, data: Any, keywords: dict[str, Any], title: str, settings: dict[str, str]
) -> Outcome:
    """`keywords` are those that `model` was fitted with, and `settings` the same for people."""
    from .. import plot

    report("writing the report", 0, 1)
    # The report's own trial fits would look like the work starting over.
    with reporting(lambda *_: None):
        page = plot.report(model, data, title=title, settings=settings, options=keywords)
    stage(REPORT).write_text(page, encoding="utf-8", errors="replace")
    report("writing the model", 0, 1)
    model.save(stage(MODEL))
    sensors = model.observation
    assert isinstance(sensors, PointSensors)
    table, geometry = model.sensor_table(), sensors.geometry
    if geometry is not None and geometry.on_sphere:
        # --existing, and people, know latitude and longitude only by their usual names.
        usual = dict(zip(geometry.names, ("lat", "lon"), strict=True))
        table = table.rename(columns={"lat": "grid_lat", "lon": "grid_lon"} | usual)
        stage(GEOJSON).write_text(json.dumps(_features(table.to_dict("records")), indent=1, allow_nan=False))
    write_table(table, stage(SENSORS))
    write_table(_template(model), stage(TEMPLATE))
    rows = table.to_dict("records")
    # Every existing station is shown, with how far it was moved.
    shown = max(_ROWS_SHOWN, 0 if sensors.moved is None else len(sensors.moved))
    rest = [f"... and {len(rows) - shown} more in {SENSORS}"] * (len(rows) > shown)
    return of_model(model) + Outcome({"sensors": rows}, ["", rows[:shown], *rest, ""])


def _template(model: Model) -> Any:
    """With variables on several grids, a sensor has a column only for those that it reads."""
    names, variables = model.sensor_names, list(map(str, model.space.layout.names))
    template = readings_template(names, variables)
    unread = [
        f"{name}_{variable}"
        for variable, which in zip(variables, model.observation.sensors_of, strict=True)
        for name in set(names) - {names[sensor] for sensor in which}
    ]
    return template.drop(columns=unread)


def _features(rows: list[dict[str, Any]]) -> dict[str, Any]:
    def feature(row: dict[str, Any]) -> dict[str, Any]:
        east, north = row.pop("lon"), row.pop("lat")
        point = {"type": "Point", "coordinates": [round((east + 180) % 360 - 180, 6), round(north, 6)]}
        return {"type": "Feature", "geometry": point, "properties": row}

    return {"type": "FeatureCollection", "features": [feature(row) for row in plain(rows)]}
