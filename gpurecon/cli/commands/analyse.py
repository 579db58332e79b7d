"""`gpurecon analyse`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options import DayFirst, Decimal, EstimateFile, Force, Machine, ModelFile, option
from ..outcome import Outcome, of_device, of_files
from ..writing import check_file


def analyse(
    model: ModelFile,
    reports: Annotated[
        Path, Argument(metavar="REPORTS", help="A CSV or .xlsx table: time, the coordinates, value, and any error.")
    ],
    out: EstimateFile,
    *,
    period: Annotated[
        str | None, option("PERIOD", "Make one field for each hour, day, week, month or year, or a length such as 5D.")
    ] = None,
    dayfirst: DayFirst = None,
    decimal: Decimal = None,
    no_check: Annotated[bool, Option("--no-check", help="Take the reports as they are, with no screening.")] = False,
    machine: Machine,
    force: Force = False,
) -> Outcome:
    """Turn reports at any positions, such as those of ships, into fields with error maps.

    FILE.reports.csv tells what became of each report, and any outputs go to the table FILE.outputs.csv.
    """
    from ...files.tables.cells import is_number
    from .. import estimating

    fitted, written = estimating.checked_model(model, reports, out, machine, force)
    check_file(fates := out.with_name(f"{out.name}.reports.csv"), (".csv",), force, [reports])
    found = fitted.analyse(
        fitted.report_reader.table(reports, dayfirst, decimal),
        period=float(period) if period and is_number(period) else period,
        full_output=True,
        check=not no_check,
        out=None if out.suffix == ".csv" else out,
        overwrite=force,
    )
    if found.outputs:
        estimating.write_outputs(found.outputs, found.outputs_std, found.times, out)
    estimating.replace_table(found.reports, fates)
    n_times = 1 if found.times is None else len(found.times)
    facts = {"n_snapshots": n_times, "n_reports": found.reports["status"].value_counts().to_dict()}
    return Outcome(facts, [f"Analysed {found}"]) + of_device(machine) + of_files([*written, fates])
