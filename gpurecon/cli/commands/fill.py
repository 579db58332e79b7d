"""`gpurecon fill`."""

from pathlib import Path
from typing import Annotated

from ...api.fill_gaps import fill_gaps
from ...backend import report
from ...fields.netcdf_output import write_labelled
from ...files.atomic import atomic
from ..options import Bounds, Data, Force, Machine, Seed, option
from ..outcome import Outcome, of_device, of_files
from ..writing import check_file


def fill(
    *,
    out: Annotated[Path, option("FILE", "The .nc file to write.")],
    data: Data,
    modes: Annotated[int | None, option("K", "The rank. Default: chosen by cross-validation.")] = None,
    bounds: Bounds = None,
    seed: Seed = 0,
    machine: Machine,
    force: Force = False,
) -> Outcome:
    """Fill gaps that move, such as clouds.

    Observed values stay as they are. Points and snapshots that have no value at all stay missing.
    """
    from .. import fitting, reading

    keywords = machine.keywords | data.keywords | {"bounds": fitting.bounds_of(bounds)}
    check_file(out, [".nc"], force, reading.paths_of(data.files))
    fields = reading.open_fields(data)
    with reading.computing(data, fields.inside) as (snapshots,):
        result = fill_gaps(snapshots, modes, seed=seed, **keywords)
        report("writing the field", 0, 1)
        with atomic(out, overwrite=force) as temporary:
            write_labelled(result.field, temporary)
    errors = result.expected_rmse if len(fields.inside) > 1 else dict.fromkeys(fields.inside, result.expected_rmse)
    facts = {"n_filled": result.n_filled, "n_modes": result.n_modes, "expected_rmse": errors}
    line = repr(result) if result.n_filled else "There is no gap to fill"
    return Outcome(facts, [line]) + of_device(machine, data.scheduler) + of_files([out])
