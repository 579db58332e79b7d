"""Bringing the contents of older model files to the present form."""

from __future__ import annotations

import re
from typing import Any


def from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept no `coords`, only the sum of the nugget and the stated noise, and the taper only in words.

    It had no season, no bounds, and nothing to screen readings by.
    """
    network, errors = saved["network"], dict(saved["uncertainty"])
    observation = {"kind": "matrix", "matrix": network["measurement"]}
    if network["measurement"] is None:
        observation = {"kind": "points", "points": network["places"], "geometry": saved["geometry"]}
        observation |= {"moved": network["moved"], "labels": network["labels"]}
        observation["n_installed"] = 0 if network["moved"] is None else len(network["moved"])
    errors["readings_root"] = errors.pop("spread")
    return {name: saved[name] for name in ("layout", "patterns", "basis", "spectrum", "extremes", "summary")} | {
        "space": saved["space"] | {"coords": None, "domains": [()] * len(saved["space"]["factors"])},
        **dict.fromkeys(("season", "climatology", "screen")),
        "observation": observation,
        "estimator": _estimator(saved["estimator"], saved["summary"]["taper"]),
        "errors": errors,
    }


def _estimator(saved: dict[str, Any], taper: str | None) -> dict[str, Any]:
    variance = None if saved["noise"] is None else saved["noise"] ** 2
    if saved["solver"] != "bayes":
        values = {name: saved[name] for name in ("alpha", "sparsity") if saved[name] is not None}
        fields = {"solver": saved["solver"], "sensing": saved["design"], "values": values, "epsilon": saved["rounding"]}
        return {"kind": "regression", "noise_variance": variance, **fields}
    assert variance is not None
    nugget, words = float(variance.min()), re.fullmatch(r"over (\S+)(?: km)?|by correlation \((\S+)\)", taper or "")
    fields = {"root": saved["design"], "mix": saved["mix"], "noise_variance": variance - nugget, "nugget": nugget}
    return {"kind": "bayes", "taper": words and tuple(float(number or 0) for number in words.groups()), **fields}
