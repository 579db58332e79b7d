"""`gpurecon predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...sensors.reading_tables import read_for
from ..options import DayFirst, Decimal, EstimateFile, Force, Machine, ModelFile
from ..outcome import Outcome, of_device, of_files
from ..writing import check_file


def predict(
    model: ModelFile,
    readings: Annotated[Path, Argument(metavar="READINGS", help="A CSV or .xlsx table of the sensors' readings.")],
    out: EstimateFile,
    *,
    dayfirst: DayFirst = None,
    decimal: Decimal = None,
    no_check: Annotated[bool, Option("--no-check", help="Take the readings as they are, with no screening.")] = False,
    machine: Machine,
    force: Force = False,
) -> Outcome:
    """Turn a table of readings into fields with error bars.

    Any outputs go to the table FILE.outputs.csv, and what screening made of the readings to FILE.flags.csv. With .npy,
    the errors go to a second file.
    """
    from .. import estimating

    fitted, written = estimating.checked_model(model, readings, out, machine, force)
    beside = out.with_name(f"{out.name}.flags.csv")
    flags = None if no_check or fitted.screen is None else beside
    if flags is not None:
        check_file(flags, (".csv",), force or estimating.is_flags(flags), [readings])
        written.append(flags)
    table = read_for(fitted.observation, readings, dayfirst, decimal)
    outcome = estimating.write_estimate(fitted, table, out, check=not no_check, flags=flags, force=force)
    if flags is None and estimating.is_flags(beside):
        beside.unlink()
    return outcome + of_device(machine) + of_files(written)
