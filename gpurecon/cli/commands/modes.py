"""`gpurecon modes`."""

from pathlib import Path
from typing import Annotated

from ...api.options import Options
from ...api.pod import pod
from ...model.mode_files import SUFFIXES
from ..options import Data, Force, Machine, Site, Weights, option
from ..outcome import Outcome, of_device, of_files
from ..writing import check_file

_USUAL_ENERGY, _ROWS_SHOWN = 0.99, 10


def modes(
    *,
    out: Annotated[Path, option("FILE", "The .nc, .pvd or .vtu file to write.")],
    data: Data,
    modes: Annotated[int | None, option("K", "How many modes.")] = None,
    energy: Annotated[float | None, option("SHARE", "Or those with this share of the variance. Default: 0.99.")] = None,
    weights: Weights = None,
    machine: Machine,
    force: Force = False,
) -> Outcome:
    """Write the POD modes of some data, with their mean and spectrum.

    DATA may also be a model, whose modes are written.
    """
    from .. import fitting, reading

    site = Site(weights=weights)
    if reading.is_model(data.files):
        # Refuses the counts that `pod` would.
        Options(n_modes=modes, energy=energy)
        check_file(out, SUFFIXES, force, [reading.model_file(Path(data.files[0]))])
        basis = reading.open_model(Path(data.files[0]), machine).basis
        basis = basis.truncated(modes or (basis.n_modes if energy is None else basis.modes_for(energy)))
    else:
        check_file(out, SUFFIXES, force, [*reading.paths_of(data.files), *fitting.site_paths(site)])
        fields = reading.open_fields(data)
        keywords = machine.keywords | data.keywords | fitting.site_keywords(site, fields)
        with reading.computing(data, fields.inside) as (snapshots,):
            basis = pod(snapshots, modes, energy=_USUAL_ENERGY if modes is energy is None else energy, **keywords)
    basis.export(out, overwrite=force)
    spectrum = basis.spectrum
    rows = [
        {"mode": n + 1, "singular_value": value, "energy": value**2 / spectrum.total, "cumulative_energy": share}
        for n, (value, share) in enumerate(zip(spectrum.values[: basis.n_modes], spectrum.shares, strict=False))
    ]
    outcome = Outcome({"n_modes": basis.n_modes, "spectrum": rows}, [repr(basis), "", rows[:_ROWS_SHOWN], ""])
    return outcome + of_device(machine, data.scheduler) + of_files([out])
