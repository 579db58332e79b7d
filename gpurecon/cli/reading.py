"""From the command line's files to the data that the library takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import xarray

from ..api.load import load
from ..backend import HOST, Runner, report
from ..backend.staging import copied
from ..checks import needs_extra
from ..files import open_field, roles
from ..files.sources import find_sources
from ..model.model import Model
from .options import Data, Machine, TestData, listed
from .region import Region

# Attributes under which a field, and so its model, remembers how it was read.
_NOTE = "gpurecon_{}"


@dataclass(frozen=True)
class Fields:
    """The fields of some files: `whole`, and `inside` the region. No value has been read."""

    whole: xarray.Dataset
    inside: xarray.Dataset
    region: Region

    @property
    def time(self) -> str:
        return str(roles.time_dim(self.inside))


def paths_of(*files: list[str] | None) -> list[Path]:
    """The files that are meant, folders' contents included. One that is given twice is an error."""
    return [Path(source.name) for source in find_sources([name for group in files for name in group or ()])]


def open_fields(data: Data) -> Fields:
    report("opening the files", 0, 1)
    region, coords = Region.of(",".join(data.region or ())), listed(data.coords)
    whole = open_field(
        data.files, variables=listed(data.var), time_axis=data.time_axis, coords=coords, as_runs=data.runs
    )
    fields = Fields(whole, region.cut_fields(whole), region)
    dates = whole[fields.time].values
    calendar = "standard" if dates.dtype.kind == "M" else getattr(dates[0], "calendar", None)
    notes = {"region": region.text, "time_axis": data.time_axis, "coords": ",".join(coords), "calendar": calendar}
    for array in fields.inside.values():
        # Notes in a file that an earlier command wrote are about that command's input.
        array.attrs = {key: value for key, value in array.attrs.items() if key not in map(_NOTE.format, notes)}
        array.attrs |= {_NOTE.format(key): value for key, value in notes.items() if value}
    return fields


def note(model: Model, key: str) -> str | None:
    labels = model.space.layout.variables[0].labels
    return None if labels is None else labels.attrs.get(_NOTE.format(key))


def like_training(data: Data, model: Model) -> Data:
    """`data` to be read as the model's training data were, where the user does not say otherwise."""
    layout = model.space.layout
    time_axis = note(model, "time_axis") if layout.is_labelled else str(layout.variables[0].time_axis)
    return replace(
        data,
        var=data.var or _wanted(layout.names, data.files),
        time_axis=data.time_axis or time_axis,
        coords=data.coords or [note(model, "coords") or ""],
        region=data.region or [note(model, "region") or ""],
    )


def _wanted(names: list[Any], files: list[str]) -> list[str]:
    """The variables to ask of further files. A .npy file's is named after the file, so any name will do."""
    if len(names) == 1 and all(path.suffix.lower() == ".npy" for path in paths_of(files)):
        return []
    return [str(name) for name in names if name is not None]


def for_library(fields: xarray.Dataset) -> Any:
    """One variable as a DataArray, so that its model gives numbers and not dicts of one."""
    return next(iter(fields.values())) if len(fields) == 1 else fields


def read_once(fields: xarray.Dataset, budget: int | None) -> xarray.Dataset:
    """`fields` out of their files, for several calls: in memory, or in a scratch file if they do not fit."""
    in_memory = Runner(HOST, HOST, budget).fits(fields.nbytes)
    copies = {name: copied(array.variable, array.dtype, in_memory=in_memory) for name, array in fields.items()}
    return fields.copy(data=copies)


def split(data: Data, fields: Fields, held_out: TestData) -> tuple[xarray.Dataset, xarray.Dataset | None]:
    """The snapshots to learn from, and any to judge on."""
    if held_out.test and held_out.hold_out is not None:
        raise ValueError("give either --test or --hold-out")
    if held_out.test:
        return fields.inside, open_fields(
            replace(data, files=held_out.test, var=_wanted(list(fields.inside), held_out.test))
        ).inside
    if (share := held_out.hold_out) is None:
        return fields.inside, None
    if not 0 < share < 1:
        raise ValueError(f"--hold-out must be a share between 0 and 1, such as 0.25; got {share:g}")
    total = fields.inside.sizes[fields.time]
    # A run of snapshots, since the neighbours of scattered ones would give their values away.
    first = total - max(1, round(share * total))
    if first < 2:
        raise ValueError(f"--hold-out {share:g} leaves {first} of {total} snapshots to learn from; 2 are needed")
    return fields.inside.isel({fields.time: slice(first)}), fields.inside.isel({fields.time: slice(first, None)})


def model_file(path: Path) -> Path:
    return path / "model.npz" if path.is_dir() else path


def open_model(path: Path, machine: Machine) -> Model:
    report("loading the model", 0, 1)
    return load(model_file(path), **machine.keywords)


@contextmanager
def computing(data: Data, *datasets: xarray.Dataset | None) -> Iterator[list[Any]]:
    """`datasets` as the library takes them; with --scheduler in chunks, and that cluster active inside the block."""
    if data.scheduler is None:
        yield [None if dataset is None else for_library(dataset) for dataset in datasets]
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError(needs_extra("--scheduler", "dask")) from None
    report("connecting to the scheduler", 0, 1)
    try:
        client = Client(data.scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise OSError(f"--scheduler {data.scheduler!r} cannot be reached: {error}") from error
    with client:
        yield [None if dataset is None else for_library(_chunked(dataset)) for dataset in datasets]


def _chunked(dataset: xarray.Dataset) -> xarray.Dataset:
    """Runs of whole snapshots, which is how files are cheapest to read. Coordinates stay in memory."""
    time = roles.time_dim(dataset)
    return dataset.assign({name: array.variable.chunk({time: "auto"}) for name, array in dataset.items()})
