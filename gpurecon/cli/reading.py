"""From the command line's files to the data that the library takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import xarray

from .. import roles
from ..api.load import load
from ..backend import HOST, Runner, report
from ..backend.staging import copied
from ..checks import needs_extra
from ..fields import intake
from ..fields.labelled import layout_of
from ..files import open_field
from ..files.sources import TABLES, find_sources
from ..model import storage
from ..model.model import Model
from .options import Data, Machine, TestData, listed
from .region import Region


@dataclass(frozen=True)
class Fields:
    """The fields of some files: `whole`, and `inside` the region. No value has been read."""

    whole: xarray.Dataset
    inside: xarray.Dataset
    region: Region
    decimal: str | None

    def only(self, names: list[Any]) -> "Fields":
        return replace(self, whole=self.whole[names], inside=self.inside[names])

    @property
    def time(self) -> str:
        return str(roles.time_dim(self.inside))


def paths_of(*files: list[str] | None) -> list[Path]:
    """The files that are meant, folders' contents included. One that is given twice is an error."""
    sources = find_sources([name for group in files for name in group or ()])
    return [part for source in sources for part in source.parts]


def open_fields(data: Data) -> Fields:
    report("opening the files", 0, 1)
    region, coords = Region.of(",".join(data.region or ())), listed(data.coords)
    whole = open_field(data.files, variables=listed(data.var), time_axis=data.time_axis, coords=coords, **data.joining)
    fields = Fields(whole, region.cut_fields(whole), region, data.decimal)
    # A list of stations may have moved on by the time that the model is used.
    coords = [name for name in coords if not name.lower().endswith(TABLES)]
    dates = whole[fields.time].values
    calendar = "standard" if dates.dtype.kind == "M" else getattr(dates[0], "calendar", None)
    notes = {"region": region.text, "time_axis": data.time_axis, "coords": ",".join(coords), "calendar": calendar}
    for array in fields.inside.values():
        # Notes in a file that an earlier command wrote are about that command's input.
        array.attrs = {key: value for key, value in array.attrs.items() if key not in map(intake.NOTE.format, notes)}
        array.attrs |= {intake.NOTE.format(key): value for key, value in notes.items() if value}
    return fields


def like_training(data: Data, model: Model) -> Data:
    """`data` to be read as the model's training data were, where the user does not say otherwise."""
    layout = model.space.layout
    known = intake.reading_options(layout)
    return replace(
        data,
        var=data.var or intake.wanted(layout, data.files),
        time_axis=data.time_axis or known["time_axis"],
        coords=data.coords or known["coords"],
        region=data.region or [intake.note(layout, "region") or ""],
        axes=data.axes or [f"{dim}={role}" for dim, role in intake.known_roles(layout).items()],
    )


def for_library(fields: xarray.Dataset) -> Any:
    """One variable as a DataArray, so that its model gives numbers and not dicts of one."""
    return next(iter(fields.values())) if len(fields) == 1 else fields


def read_once(fields: xarray.Dataset, budget: int | None) -> xarray.Dataset:
    """`fields` out of their files, for several calls: in memory, or in a scratch file if they do not fit."""
    in_memory = Runner(HOST, HOST, budget).fits(fields.nbytes)
    copies = {name: copied(array.variable, array.dtype, in_memory=in_memory) for name, array in fields.items()}
    return fields.copy(deep=False, data=copies)


def split(data: Data, fields: Fields, held_out: TestData) -> tuple[xarray.Dataset, xarray.Dataset | None]:
    """The snapshots to learn from, and any to judge on."""
    if held_out.test and held_out.hold_out is not None:
        raise ValueError("give either --test or --hold-out")
    if held_out.test:
        wanted = intake.wanted(layout_of(fields.inside, None), held_out.test)
        return fields.inside, open_fields(replace(data, files=held_out.test, var=wanted, span=None)).inside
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


def is_model(files: list[str]) -> bool:
    return len(files) == 1 and storage.is_model(model_file(Path(files[0])))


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
