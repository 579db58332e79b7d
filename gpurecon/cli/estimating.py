"""From a table of readings to a file of fields."""

from pathlib import Path

import numpy as np

from ..files import ReadingsTable
from ..files.times import time_text
from ..model.model import Model
from ..sensors.reading_tables import as_readings
from .flags import write_flags
from .outcome import Outcome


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
    model.predict(given, return_std=True, check=check, out=out, overwrite=force)

    arrays = given.values() if isinstance(given, dict) else [given]
    is_missing = np.isnan(np.concatenate([array.values for array in arrays]))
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
    return outcome if flags is None else outcome + write_flags(model, given, readings.times, flags)
