"""The options that commands share. Each dataclass is a group, whose fields appear as options."""

from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..backend import parse_bytes
from ..estimators import solver_names, solver_options
from ..placers import PLACERS

_DEVICES = {"auto": "auto", "cpu": "numpy", "gpu": "cupy"}


def option(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


ModelFile = Annotated[Path, Argument(metavar="MODEL", help="The model.npz that place wrote, or its folder.")]
EstimateFile = Annotated[
    Path, option("FILE", "The .nc, .npy or .pvd file to write; or .csv, for only the model's outputs.")
]
Files = Annotated[
    list[str], Argument(metavar="DATA", help="Files or folders: NetCDF, GRIB, OpenFOAM, VTK, text tables and more.")
]
TimeAxis = Annotated[
    str | None, option("AXIS", "Which axis is time, by name or by number from 0; or file, for a snapshot a file.")
]
Force = Annotated[bool, Option("--force", help="Replace an earlier result. An input is never replaced.")]
Seed = Annotated[int, option("N", "For all that is random. Default: 0.")]
Bounds = Annotated[
    str | None,
    option("LOW:HIGH", "Such as 0: or sst=-1.8:,ice=0:1, or none. Default: those that the data declare or show."),
]
Transform = Annotated[str | None, option("log|sqrt", "Estimate in that space; or by variable: rain=sqrt.")]
Weights = Annotated[str | None, option("FILE:VAR", "Cell areas or volumes, or none. Default: the mesh's, or by area.")]
Decimal = Annotated[str | None, option("MARK", "The table's decimal mark, . or , if it could be either.")]
DayFirst = Annotated[
    bool | None,
    Option("--dayfirst/--monthfirst", help="How to read 01/02/2024, if no date settles it.", show_default=False),
]


@dataclass(frozen=True, kw_only=True)
class Data:
    """Which fields to read."""

    files: Files
    var: Annotated[list[str] | None, option("NAME,...", "The variables, if the files hold several.")] = None
    time_axis: TimeAxis = None
    run_axis: Annotated[
        str | None, option("NAME", "The dimension that counts runs, if its name does not say so; or none.")
    ] = None
    axes: Annotated[
        list[str] | None, option("NAME=ROLE,...", "What a dimension counts, if unclear: space, component or run.")
    ] = None
    runs: Annotated[bool, Option("--runs", help="Take each file or folder of DATA for a run of its own.")] = False
    coords: Annotated[
        list[str] | None, option("NAME,...", "The arrays that hold the positions, or a list of stations.")
    ] = None
    region: Annotated[
        list[str] | None,
        option("NAME=FROM:TO,...", "Use only this part, such as lat=-30:30,lon=120:-70. Longitude runs eastwards."),
    ] = None
    span: Annotated[
        str | None, option("FROM:TO", "Use only these times, such as 100: or 2010:2015. With hours, write FROM/TO.")
    ] = None
    dayfirst: DayFirst = None
    decimal: Decimal = None
    scheduler: Annotated[str | None, option("ADDRESS", "Compute on the Dask cluster of this scheduler.")] = None

    @property
    def keywords(self) -> dict[str, Any]:
        """Those that the library needs to read the opened fields."""
        keywords: dict[str, Any] = {"axes": self.roles} if self.axes else {}
        return keywords | (
            {} if self.run_axis is None else {"run_axis": self.run_axis.lower() != "none" and self.run_axis}
        )

    @property
    def joining(self) -> dict[str, Any]:
        """The keywords of `open_field` that say how the files make up one record."""
        axes = self.roles | ({self.run_axis: "run"} if self.run_axis else {})
        return {
            "as_runs": self.runs,
            "span": self.ends,
            "axes": axes,
            "dayfirst": self.dayfirst,
            "decimal": self.decimal,
        }

    @property
    def roles(self) -> dict[str, str]:
        return {name.strip(): role.strip() for name, _, role in (item.partition("=") for item in listed(self.axes))}

    @property
    def ends(self) -> tuple[str | None, str | None] | None:
        """Those of --span."""
        if self.span is None:
            return None
        ends = [end.strip() or None for end in self.span.split("/" if "/" in self.span else ":")]
        if len(ends) != 2:
            raise ValueError(f"--span is {self.span!r}; give FROM:TO such as 100: or 2010:2015, or with hours FROM/TO")
        return ends[0], ends[1]


@dataclass(frozen=True, kw_only=True)
class Machine:
    """Where to compute."""

    device: Annotated[str, option("auto|cpu|gpu", "Where to compute. Default: auto, a GPU if one works.")] = "auto"
    memory: Annotated[str | None, option("SIZE", "The memory to stay within, such as 3GB.")] = None

    @property
    def keywords(self) -> dict[str, Any]:
        if self.device.lower() not in _DEVICES:
            raise ValueError(f"--device is {self.device!r}; use one of {', '.join(_DEVICES)}")
        return {
            "xp": _DEVICES[self.device.lower()],
            "memory": None if self.memory is None else parse_bytes(self.memory),
        }


@dataclass(frozen=True, kw_only=True)
class Site:
    """Where sensors may go, and what they are like."""

    allowed: Annotated[str | None, option("FILE:VAR", "A mask: no new sensor goes where it is 0 or missing.")] = None
    existing: Annotated[Path | None, option("CSV", "Stations already installed: coordinates, and any names.")] = None
    min_distance: Annotated[
        float | None, option("DISTANCE", "The least spacing of new sensors: km on the globe, else coordinate units.")
    ] = None
    cost: Annotated[str | None, option("FILE:VAR", "A price for each point, which divides its gain.")] = None
    noise: Annotated[str | None, option("ERROR", "The instruments' standard error: 0.1, or u=0.1,v=0.2.")] = None
    weights: Weights = None
    seed: Seed = 0


@dataclass(frozen=True, kw_only=True)
class Method:
    """How many sensors to place, and how to rebuild the field from them."""

    sensors: Annotated[
        int | None, option("N", "Sensors in all, existing ones included. Default: 10 x K95, up to 500.")
    ] = None
    target_rmse: Annotated[
        str | None, option("ERROR", "Take the fewest sensors, up to --sensors, whose expected RMSE is this or less.")
    ] = None
    placer: Annotated[str, option("NAME", f"One of {', '.join(PLACERS)}. Default: variance.")] = "variance"
    solver: Annotated[str, option("NAME", f"One of {', '.join(solver_names())}. Default: bayes.")] = "auto"
    modes: Annotated[int | None, option("K", "Keep the estimate inside the first K modes.")] = None
    energy: Annotated[float | None, option("SHARE", "Or inside those that hold this share of the variance.")] = None
    method: Annotated[str, option("NAME", "For the POD: auto, snapshots or randomized. Default: auto.")] = "auto"
    season: Annotated[str, option("auto|none|STEPS", "The cycles to use. Default: auto, those of the dates.")] = "auto"
    history: Annotated[
        str | None, option("[STEPS]", "Also use the sensors' past: as many steps as help, or this many.")
    ] = None
    bounds: Bounds = None
    transform: Transform = None


@dataclass(frozen=True, kw_only=True)
class QuestionOptions:
    """What can be measured, and what matters."""

    measured: Annotated[list[str] | None, option("NAME,...", "The variables that sensors read. Default: all.")] = None
    outputs: Annotated[
        list[str] | None,
        option(
            "NAME[=WHAT]",
            "A number to estimate too: a series in DATA, such as cd; the mean over a box, such as "
            "nino34=lat=-5:5,lon=190:240; or NAME=FILE:VAR, for a series or a mask. May be repeated.",
            "--outputs",
            "--output",
        ),
    ] = None
    focus: Annotated[
        str | None,
        option("WHAT", "Whose error to minimise: variables and outputs by name, a box, or a mask as FILE:VAR."),
    ] = None
    candidates: Annotated[Path | None, option("CSV", "Sites to choose among: coordinates, and any names.")] = None


class SolverOptions(dict[str, float | None]):
    """A group with an option for each that the solvers' tables declare."""


def members_of(group: Any) -> Mapping[str, Parameter]:
    """The options of a group as parameters; none if `group` is the type of a single option."""
    if group is not SolverOptions:
        return signature(group).parameters if is_dataclass(group) and isinstance(group, type) else {}
    members = {}
    for name, declared in solver_options().items():
        kind: Any = declared.kind | None
        annotation = Annotated[kind, option("N" if declared.kind is int else "NUMBER", declared.help)]
        members[name] = Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
    return members


@dataclass(frozen=True, kw_only=True)
class TestData:
    """Snapshots that are not learnt from."""

    test: Annotated[list[str] | None, option("FILES...", "Judge on these files. Give it after DATA.")] = None
    hold_out: Annotated[
        float | None, option("SHARE", "Or on this share of the snapshots, the last ones, such as 0.25.")
    ] = None


def listed(texts: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, or hold several between commas."""
    return [item.strip() for text in texts or () for item in text.split(",") if item.strip()]
