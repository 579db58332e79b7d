"""`gpurecon fill`."""

from pathlib import Path
from typing import Annotated, Any

from ...api.fill_gaps import fill_gaps
from ...backend import report
from ...fields.netcdf_output import write_labelled
from ...files.atomic import atomic
from ...model.results import Filled
from ...plot.filling import filling_figure
from ...plot.style import save_png
from ..options import Bounds, Data, Force, Machine, Seed, Transform, option
from ..outcome import Outcome, of_device, of_files
from ..writing import check_file


def fill(
    *,
    out: Annotated[Path, option("FILE", "The .nc file to write. A picture goes beside it, as .png.")],
    data: Data,
    modes: Annotated[int | None, option("K", "The rank. Default: chosen by cross-validation.")] = None,
    mask: Annotated[
        str | None, option("FILE:VAR", "The points to fill, such as the sea. Default: those that have any value.")
    ] = None,
    bounds: Bounds = None,
    transform: Transform = None,
    seed: Seed = 0,
    machine: Machine,
    force: Force = False,
) -> Outcome:
    """Fill gaps that move, such as clouds.

    Observed values stay as they are. The file also holds the standard errors, and which values were filled.
    """
    from .. import fitting, reading

    keywords = machine.keywords | data.keywords
    keywords |= {"bounds": fitting.bounds_of(bounds), "transform": fitting.transform_of(transform)}
    inputs = reading.paths_of(data.files) + ([Path(fitting.file_and_variable(mask)[0])] if mask else [])
    check_file(out, [".nc"], force, inputs)
    check_file(picture := out.with_suffix(".png"), [".png"], force, inputs)
    fields = reading.open_fields(data)
    names = list(map(str, fields.inside))
    keywords["mask"] = fitting.static_map(mask, fields, "--mask") if mask else None
    with reading.computing(data, fields.inside) as (snapshots,):
        result = fill_gaps(snapshots, modes, seed=seed, **keywords)
        report("writing the field", 0, 1)
        dataset = _dataset(result, names)
        with atomic(out, overwrite=force) as temporary:
            write_labelled(dataset, temporary)
        with atomic(picture, overwrite=force) as temporary:
            save_png(_figure(dataset, names, fields.time), temporary)
    facts = {
        "n_filled": result.n_filled,
        "n_modes": result.n_modes,
        "expected_rmse": _by_name(result.expected_rmse, names),
        "seed": seed,
        "rank_errors": {str(rank): _by_name(errors, names) for rank, errors in result.rank_errors.items()},
    }
    line = repr(result) if result.n_filled else "There is no gap to fill"
    return Outcome(facts, [line]) + of_device(machine, data.scheduler) + of_files([out, picture])


def _by_name(value: Any, names: list[str]) -> Any:
    return value if len(names) > 1 else {names[0]: value}


def _dataset(result: Filled, names: list[str]) -> Any:
    import xarray

    arrays = {}
    for name in names:
        for ending, values in (("", result.field), ("_std", result.std), ("_was_filled", result.was_filled)):
            if ending and name + ending in names:
                raise ValueError(f"the variable {name + ending!r} has the name of a result; leave it out with --var")
            arrays[name + ending] = _by_name(values, names)[name]
        arrays[name] = arrays[name].assign_attrs(
            fill_seed=result.seed,
            fill_modes=result.n_modes,
            fill_expected_rmse=_by_name(result.expected_rmse, names)[name],
            fill_ranks=list(result.rank_errors),
            fill_rank_errors=[_by_name(errors, names)[name] for errors in result.rank_errors.values()],
        )
    return xarray.Dataset(arrays, attrs=result.field.attrs if len(names) > 1 else {})


def _figure(dataset: Any, names: list[str], time: str) -> Any:
    """Of the first variable with gaps, at a snapshot whose gaps are larger than most."""
    name = next((name for name in names if dataset[f"{name}_was_filled"].any()), names[0])
    counts = dataset[f"{name}_was_filled"].sum([dim for dim in dataset[name].dims if dim != time]).values
    gappy = counts.argsort(kind="stable")[-max((counts > 0).sum(), 1) :]
    index = int(gappy[2 * (len(gappy) - 1) // 3])
    arrays = [dataset[name + ending].isel({time: index}, drop=True).compute() for ending in ("", "_std", "_was_filled")]
    return filling_figure(arrays[0], arrays[1], arrays[2], f"snapshot {index}")
