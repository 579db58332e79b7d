"""The table that says what screening made of each snapshot's readings."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas

from ..files import write_table
from ..files.atomic import atomic
from ..files.times import time_text
from ..model.model import Model
from .outcome import Outcome, by_variable


def flags_beside(out: Path) -> Path:
    return out.with_name(f"{out.name}.flags.csv")


def is_flags(path: Path) -> bool:
    """Whether `path` holds the flags of an earlier field, which go when that is replaced."""
    return path.is_file() and path.read_bytes().removeprefix(b"time,").startswith(b"rejected,novelty,")


def write_flags(model: Model, readings: Any, times: Any, path: Path) -> Outcome:
    """A row for each snapshot: its novelty and noise, the readings that were left out, and every z."""
    check, names = model.check(readings), np.array(model.sensor_names)
    z, rejected, noise = (_values(model, found) for found in (check.z, check.rejected, check.noise))
    endings = [f"_{name}" * (len(z) > 1) for name in model.observation.space.layout.names]
    sensors = zip(model.observation.sensors_of, endings, strict=True)
    labels = np.array([f"{name}{ending}" for which, ending in sensors for name in names[which]])
    columns: dict[str, Any] = {} if times is None else {"time": [time_text(time) for time in times]}
    columns["rejected"] = ["; ".join(labels[is_out]) for is_out in np.concatenate(rejected).T]
    columns["novelty"] = check.novelty.round(3)
    columns |= {f"noise{ending}": found for ending, found in zip(endings, noise, strict=True)}
    columns |= {f"z_{label}": row.round(2) for label, row in zip(labels, np.concatenate(z), strict=True)}
    with atomic(path, overwrite=True) as temporary:
        write_table(pandas.DataFrame(columns), temporary)
    return Outcome({"rejected": check.n_rejected, "novelty": check.novelty}, [f"Screened {check}"])


def _values(model: Model, found: Any) -> list[Any]:
    by_name = found if hasattr(found, "keys") else by_variable(model, found)
    return [np.asarray(values) for values in by_name.values()]
