"""`gpurecon predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...fields.output import SUFFIXES
from ...sensors.reading_tables import read_for
from ..options import DayFirst, Decimal, Force, Machine, ModelFile, option
from ..outcome import Outcome, of_device, of_files
from ..writing import check_file


def predict(
    model: ModelFile,
    readings: Annotated[Path, Argument(metavar="READINGS", help="A CSV or .xlsx table of the sensors' readings.")],
    out: Annotated[Path, option("FILE", "The .nc or .pvd file to write. With .npy, the errors go to a second file.")],
    *,
    dayfirst: DayFirst = None,
    decimal: Decimal = None,
    no_check: Annotated[bool, Option("--no-check", help="Take the readings as they are, with no screening.")] = False,
    machine: Machine,
    force: Force = False,
) -> Outcome:
    """Turn a table of readings into fields with error bars.

    What screening made of the readings goes to the table FILE.flags.csv.
    """
    from .. import estimating, reading
    from ..flags import flags_beside, is_flags

    outputs = [out, out.with_name(f"{out.stem}_std.npy")] if out.suffix == ".npy" else [out]
    for path in outputs:
        check_file(path, SUFFIXES, force, [reading.model_file(model), readings])
    fitted = reading.open_model(model, machine)
    flags = None if no_check or fitted.screen is None else flags_beside(out)
    if flags is not None:
        check_file(flags, (".csv",), force or is_flags(flags), [readings])
        outputs.append(flags)
    table = read_for(fitted.observation, readings, dayfirst, decimal)
    outcome = estimating.write_estimate(fitted, table, out, check=not no_check, flags=flags, force=force)
    if flags is None and is_flags(stale := flags_beside(out)):
        stale.unlink()
    return outcome + of_device(machine) + of_files(outputs)
