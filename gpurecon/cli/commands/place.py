"""`gpurecon place`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from ...api.fit import fit
from ...files.sources import find_sources
from ..options import Data, Force, Machine, Method, Site, SolverOptions, option
from ..outcome import Outcome, of_files
from ..writing import check_folder, staged


def place(
    out: Annotated[Path, option("DIR", "The folder to write to.")],
    data: Data,
    how: Method,
    of_solver: SolverOptions,
    site: Site,
    machine: Machine,
    force: Force = False,
) -> Outcome:
    """Choose where sensors go, and write a model and a report.

    DIR gets model.npz, sensors.csv, readings_template.csv and report.html; sensors.geojson for geographic data, and
    sensors.vtp for a mesh.
    """
    from .. import fitting, plan, reading

    keywords = fitting.method_keywords(how, of_solver) | machine.keywords | data.keywords
    paths = reading.paths_of(data.files)
    check_folder(out, plan.NAMES, force, [*paths, *fitting.site_paths(site)])
    plan.refuse_filled_template(out)
    fields = reading.open_fields(data)
    keywords |= fitting.site_keywords(site, fields)
    inside = fields.inside if data.scheduler else reading.read_once(fields.inside, keywords["memory"])
    with reading.computing(data, inside) as (snapshots,):
        model = fit(snapshots, **keywords)
        title = f"{model.observation.size} sensors for {', '.join(map(str, fields.inside))}"
        with staged(out, force) as (stage, written):
            outcome = plan.write_plan(stage, model, snapshots, keywords, title, _settings(data, how, of_solver, site))
    for path in {out / plan.GEOJSON, out / plan.VTP} - set(written):
        # It would show the sensors of the result that was replaced.
        path.unlink(missing_ok=True)
    return outcome + of_files(written)


def _settings(data: Data, method: Method, of_solver: SolverOptions, site: Site) -> dict[str, str]:
    """The options as typed. A page may be passed on, so it names files without their folders."""
    paths = [source.path.resolve() if source.path.is_dir() else source.path for source in find_sources(data.files)]
    names = paths[0].name if len(paths) == 1 else f"{len(paths)} files, {paths[0].name} to {paths[-1].name}"
    given = asdict(data) | asdict(method) | of_solver | asdict(site) | {"files": None, "scheduler": None}
    return {"data": names} | {
        f"--{name.replace('_', '-')}": ",".join(value) if isinstance(value, list) else Path(str(value)).name
        for name, value in given.items()
        if value is not None and value is not False
    }
