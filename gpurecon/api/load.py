"""`load`."""

from __future__ import annotations

import os
from types import ModuleType

from ..backend import HOST, Runner
from ..model import storage
from ..model.contents import check_shapes, from_contents
from ..model.model import Model
from .options import Options


def load(path: str | os.PathLike[str], *, xp: ModuleType | str | None = None, memory: int | str | None = None) -> Model:
    """Open a model that `Model.save` wrote. It computes with `xp`, which is NumPy by default, within `memory`.

    Examples
    --------
    >>> import pathlib, tempfile, gpurecon as gr
    >>> model = gr.fit(gr.datasets.synthetic_ocean(500, 40), n_sensors=5)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(pathlib.Path(folder, "model.npz"))
    ...     load(pathlib.Path(folder, "model.npz")).expected_rmse == model.expected_rmse
    True
    """
    runner = Runner.choose(xp, Options(memory=memory).budget, None, os.path.getsize(path))
    contents = storage.read(path)
    try:
        check_shapes(from_contents(contents, Runner.on(HOST)))
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        raise storage.damaged(path, error) from error
    with runner.active():
        return from_contents(contents, runner)
