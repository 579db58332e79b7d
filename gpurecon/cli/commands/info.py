"""`gpurecon info`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument

from ...api.load import load
from ..options import TimeAxis
from ..outcome import Outcome, of_model


def info(
    files: Annotated[list[str] | None, Argument(metavar="[DATA]", help="Data files, or a model.")] = None,
    time_axis: TimeAxis = None,
) -> Outcome:
    """Show what data files hold, or describe a model.

    With no file: show the versions in use, the device, and why no GPU is used if none is.
    """
    if not files:
        from .. import installation

        facts = installation.facts()
        return Outcome(facts, installation.lines(facts))
    from ...files import describe
    from ..reading import is_model, model_file

    if is_model(files):
        return of_model(load(model_file(Path(files[0]))))
    held = describe(files, time_axis=time_axis)
    rows = [
        {
            "variable": variable.name,
            "shape": " x ".join(f"{d} {n}" for d, n in zip(variable.dims, variable.shape, strict=True))
            if variable.dims
            else " x ".join(map(str, variable.shape)),
            "type": variable.dtype,
            "units": variable.units,
            "snapshots": variable.n_snapshots,
            "times": " to ".join(dict.fromkeys(variable.time_range or ())),
            "positions": ", ".join(variable.coordinates),
            "description": variable.long_name,
        }
        for variable in held.variables
    ]
    filled = [{name: value for name, value in row.items() if any(other[name] for other in rows)} for row in rows]
    others = ", ".join(f"{name} ({' x '.join(map(str, shape)) or 'one value'})" for name, shape in held.others.items())
    remarks = [
        (not rows, "No numeric field over time."),
        (others, f"Other arrays: {others}"),
        (
            len({variable.part_of or variable.name for variable in held.variables}) > 1,
            "Choose one or more variables with --var.",
        ),
        (any(variable.time_dim is None for variable in held.variables), "Say which axis is time with --time-axis."),
        (
            any(variable.n_snapshots == 1 for variable in held.variables),
            "One snapshot is too few to learn from: add files.",
        ),
    ]
    title = held.files[0] if len(held.files) == 1 else f"{len(held.files)} files, {held.files[0]} to {held.files[-1]}"
    return Outcome(asdict(held), [title, "", filled, "", *(text for applies, text in remarks if applies)])
