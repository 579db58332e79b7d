"""`gpurecon sweep`."""

from pathlib import Path
from typing import Annotated

from ...checks import check_name
from ...placers import PLACERS
from ...plot.charts import sweep_maps
from ...plot.style import new_axes, save_png
from ...studies import sweep as study
from ..options import Data, Force, Machine, Site, TestData, listed, option
from ..outcome import Outcome, of_device, of_files
from ..writing import check_folder, staged

_TABLE, _PICTURE = "sweep.csv", "sweep.png"


def sweep(
    *,
    out: Annotated[Path | None, option("DIR", f"Write {_TABLE} and {_PICTURE} to this folder.")] = None,
    data: Data,
    held_out: TestData,
    modes: Annotated[list[str] | None, option("K,...", "Such as 2,4,8 or 2:20:2. Default: 1 to 6 times K95.")] = None,
    sensors: Annotated[list[str] | None, option("N,...", "Likewise. Default: 1 to 12 times K95.")] = None,
    placers: Annotated[
        list[str] | None,
        option("NAME,...", f"Of {', '.join(PLACERS)}. Default: deim,qr,random.", "--placers", "--placer"),
    ] = None,
    site: Site,
    machine: Machine,
    force: Force = False,
) -> Outcome:
    """Compare placers over numbers of modes and sensors.

    The errors are those of the l2 estimate, on the snapshots of --test or --hold-out, or else on the training ones.
    """
    from ...files import write_table
    from .. import fitting, reading

    counts = _counts(modes, "--modes"), _counts(sensors, "--sensors")
    for placer in listed(placers):
        check_name(placer, "placer", PLACERS)
    keywords, paths = machine.keywords | data.keywords, reading.paths_of(data.files, held_out.test)
    if out is not None:
        check_folder(out, (_TABLE, _PICTURE), force, [*paths, *fitting.site_paths(site)])
    fields = reading.open_fields(data)
    keywords |= fitting.site_keywords(site, fields)
    with reading.computing(data, *reading.split(data, fields, held_out)) as (training, test):
        result = study.sweep(training, *counts, listed(placers) or None, test=test, **keywords)
    table = result.to_pandas()
    facts = {"k95": result.k95, "k99": result.k99, "is_held_out": result.is_held_out, "cells": table.to_dict("records")}
    written: list[Path] = []
    if out is not None:
        with staged(out, force) as (stage, written):
            write_table(table, stage(_TABLE))
            axes = new_axes(len(result.placers), (4.8, 3.8), columns=len(result.placers))
            sweep_maps(result, "eps1", ax=axes)
            save_png(axes[0].figure, stage(_PICTURE))
    return Outcome(facts, repr(result).splitlines()) + of_device(machine, data.scheduler) + of_files(written)


def _counts(texts: list[str] | None, name: str) -> list[int] | None:
    counts: list[int] = []
    for item in listed(texts):
        ends = [int(end) if end.strip().isdecimal() else 0 for end in item.split(":")]
        first, last, step = (*ends, 1)[:3] if len(ends) > 1 else (ends[0], ends[0], 1)
        if len(ends) > 3 or not all(ends) or last < first:
            raise ValueError(f"{name} has {item!r}; give counts from 1, such as 2,4,8, or FIRST:LAST:STEP")
        counts += range(first, last + 1, step)
    return sorted(set(counts)) or None
