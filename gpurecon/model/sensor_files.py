"""The table of a model's sensors, and the files of it that spreadsheets, GIS and ParaView read."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backend import HostArray
from ..fields.geometry import Geometry
from ..linalg.rank import tolerance
from ..sensors.observation import Observation
from ..sensors.point_sensors import PointSensors
from ..training.space import Space

if TYPE_CHECKING:
    from .model import Model

SUFFIXES = (".csv", ".geojson", ".vtp")
_FAINTEST = 1e-9


def sensor_table(model: Model) -> Any:
    import pandas

    sensors, removals = model.sites, model.removals
    columns = {"name": sensors.names, "rank": np.arange(1, sensors.size + 1), **sensors.columns()}
    importance, n_removed = model.importance, sensors.size - model.observation.size
    by_name = {f"_{n}": added for n, added in importance.items()} if isinstance(importance, dict) else {"": importance}
    floors = [*rounding_floors(model.space, model.errors.baseline), *[0.0] * len(by_name)]
    for (ending, added), floor in zip(by_name.items(), floors, strict=False):
        added = np.where(np.abs(added) < floor, 0.0, added)
        columns[f"importance{ending}"] = np.pad(added, (0, n_removed), constant_values=np.nan)
    for ending, errors in zip(by_name, removals.rmse[:-1].T, strict=True) if removals else ():
        columns[f"rmse_after{ending}"] = np.pad(errors, (model.observation.size, 0), constant_values=np.nan)
    return pandas.DataFrame(columns)


def rounding_floors(space: Space, baseline: HostArray) -> HostArray:
    """For each variable, the error below which a figure is mere rounding, and a table shows 0.

    Variables are compared as the estimate scales them, so that all of a component that is round-off lies below.
    """
    factors = np.array(space.factors)
    share = max(_FAINTEST, tolerance(float(np.finfo(space.dtype).eps)) / 10)
    return share * np.max(np.nan_to_num(baseline) * factors) / factors


def with_usual_names(table: Any, sensors: Observation) -> Any:
    """People, and the readers of station lists, know latitude and longitude only as lat and lon."""
    geometry = sensors.geometry if isinstance(sensors, PointSensors) else None
    if geometry is None or not geometry.on_sphere:
        return table
    usual = dict(zip(geometry.names, ("lat", "lon"), strict=True))
    usual |= {f"nearest_{name}": f"nearest_{short}" for name, short in usual.items()}
    return table.rename(columns={"lat": "grid_lat", "lon": "grid_lon"} | usual)


def write_sensors(table: Any, sensors: Observation, path: Path) -> None:
    """In the format of the suffix."""
    geometry = sensors.geometry if isinstance(sensors, PointSensors) else None
    if path.suffix == ".csv":
        from ..files import write_table

        write_table(with_usual_names(table, sensors), path)
    elif geometry is None or (path.suffix == ".geojson" and not geometry.on_sphere):
        needed = "positions" if geometry is None else "latitudes and longitudes"
        raise ValueError(f"a {path.suffix} file needs the sensors' {needed}, which this model lacks; use .csv")
    elif path.suffix == ".geojson":
        rows = json.loads(with_usual_names(table, sensors).to_json(orient="records", double_precision=15))
        path.write_text(json.dumps({"type": "FeatureCollection", "features": list(map(_feature, rows))}, indent=1))
    else:
        from ..fields.mesh_output import in_three_dimensions, library, save

        true = Geometry(geometry.names, table[list(geometry.names)].to_numpy(float).T, geometry.on_sphere)
        cloud = library().PolyData(in_three_dimensions(true))
        for name, column in table.items():
            if column.dtype.kind in "biuf":
                cloud.point_data[name] = column.to_numpy(np.int8 if column.dtype.kind == "b" else None)
            else:
                # PyVista takes only ASCII in an array of text.
                cloud.point_data[name] = [str(text).encode("ascii", "backslashreplace").decode() for text in column]
        save(cloud, path)


def _feature(row: dict[str, Any]) -> dict[str, Any]:
    east, north = row.pop("lon"), row.pop("lat")
    point = {"type": "Point", "coordinates": [round((east + 180) % 360 - 180, 6), round(north, 6)]}
    return {"type": "Feature", "geometry": point, "properties": row}
