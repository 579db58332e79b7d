"""From a table of readings to a file of fields, with the tables of outputs and of flags beside it."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from ..fields.output import SUFFIXES
from ..files import ReadingsTable, write_table
from ..files.atomic import atomic
from ..files.times import time_text
from ..model.model import Model
from ..sensors.reading_tables import as_readings
from . import reading
from .options import Machine
from .outcome import Outcome
from .writing import check_file


def checked_model(model: Path, table: Path, out: Path, machine: Machine, force: bool) -> tuple[Model, list[Path]]:
    """The model, and the files that its estimate will go to, none of which may be in the way."""
    inputs, suffixes = [reading.model_file(model), table], (*SUFFIXES, ".csv")
    paths = [out, out.with_name(f"{out.stem}_std.npy")] if out.suffix == ".npy" else [out]
    for path in paths:
        check_file(path, suffixes, force, inputs)
    fitted = reading.open_model(model, machine)
    if fitted.outputs is None and out.suffix == ".csv":
        raise ValueError(f"--out {out} would hold the outputs, but the model has none; name a file that ends in .nc")
    if fitted.outputs is not None and out.suffix != ".csv":
        check_file(_outputs_file(out), suffixes, force, inputs)
        paths.append(_outputs_file(out))
    return fitted, paths


def write_outputs(values: dict[Any, Any], errors: dict[Any, Any], times: Any, out: Path) -> None:
    """A row for each snapshot, and two columns for each output: its value and its standard error."""
    columns = [] if times is None else [pandas.Series(map(time_text, times), name="time")]
    for name in values:
        columns += [pandas.Series(values[name], name=str(name)), pandas.Series(errors[name], name=f"{name}_std")]
    replace_table(pandas.concat(columns, axis=1), _outputs_file(out))


def replace_table(table: pandas.DataFrame, path: Path) -> None:
    with atomic(path, overwrite=True) as temporary:
        write_table(table, temporary)


def _outputs_file(out: Path) -> Path:
    return out if out.suffix == ".csv" else out.with_name(f"{out.name}.outputs.csv")


def write_estimate(
    model: Model,
    readings: ReadingsTable,
    out: Path,
    *,
    check: bool = True,
    flags: Path | None = None,
    force: bool = False,
) -> Outcome:
    """Write the field and its standard error, and to `flags` what screening found."""
    given = as_readings(model.observation, readings)
    if out.suffix != ".csv":
        model.predict(given, return_std=True, check=check, out=out, overwrite=force)
    if model.outputs is not None:
        # The field has given the same warnings.
        with warnings.catch_warnings(action=None if out.suffix == ".csv" else "ignore"):
            values, errors = model.predict_outputs(given, return_std=True, check=check)
        write_outputs(values, errors, readings.times, out)

    is_missing = np.isnan(np.concatenate(_arrays(given)))
    n_times, n_empty = is_missing.shape[1], int(is_missing.all(axis=0).sum())
    span = [] if readings.times is None else [time_text(time) for time in readings.times[[0, -1]]]
    facts = {
        "n_snapshots": n_times,
        "time_range": span or None,
        "n_missing_readings": is_missing.sum(),
        "n_empty_snapshots": n_empty,
        "absent": readings.absent,
        "ignored": readings.ignored,
    }
    when = f" ({' to '.join(dict.fromkeys(span))})" if span else ""
    fate = "rebuilt from any recent past" if model.history else "left as NaN"
    remarks = [
        (
            is_missing.any(),
            f"{is_missing.sum():,} of {is_missing.size:,} readings are missing, which widens the errors",
        ),
        (n_empty, f"Snapshots with no reading at all, {fate}: {n_empty}"),
        (readings.absent, f"Sensors with no reading: {', '.join(readings.absent)}"),
        (readings.ignored, f"Ignored, as no sensor of the model: {', '.join(readings.ignored)}"),
    ]
    title = f"Rebuilt {n_times:,} snapshot{'s' * (n_times != 1)}{when} from {model.observation.size} sensors"
    outcome = Outcome(facts, [title, *(text for applies, text in remarks if applies)])
    return outcome if flags is None else outcome + _write_flags(model, given, readings.times, flags)


def is_flags(path: Path) -> bool:
    """Whether `path` holds the flags of an earlier field, which go when that is replaced."""
    return path.is_file() and path.read_bytes().removeprefix(b"time,").startswith(b"rejected,novelty,")


def _write_flags(model: Model, readings: Any, times: Any, path: Path) -> Outcome:
    """A row for each snapshot: its novelty and noise, the readings that were left out, and every z."""
    check, names = model.check(readings), np.array(model.sensor_names)
    z, rejected, noise = map(_arrays, (check.z, check.rejected, check.noise))
    endings = [f"_{name}" * (len(z) > 1) for name in model.observation.space.layout.names]
    sensors = zip(model.observation.sensors_of, endings, strict=True)
    labels = np.array([f"{name}{ending}" for which, ending in sensors for name in names[which]])
    columns: dict[str, Any] = {} if times is None else {"time": [time_text(time) for time in times]}
    columns["rejected"] = ["; ".join(labels[is_out]) for is_out in np.concatenate(rejected).T]
    columns["novelty"] = check.novelty.round(3)
    columns |= {f"noise{ending}": found for ending, found in zip(endings, noise, strict=True)}
    columns |= {f"z_{label}": row.round(2) for label, row in zip(labels, np.concatenate(z), strict=True)}
    replace_table(pandas.DataFrame(columns), path)
    return Outcome({"rejected": check.n_rejected, "novelty": check.novelty}, [f"Screened {check}"])


def _arrays(values: Any) -> list[Any]:
    """One for each variable."""
    return [np.asarray(array) for array in (values.values() if isinstance(values, Mapping) else [values])]
