"""What a command has to tell, for people and for scripts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ..backend import resolve
from ..model.model import Model
from .options import Machine


@dataclass(frozen=True)
class Outcome:
    """`facts` are printed by --json. `text` is printed otherwise: lines, and tables as lists of like rows."""

    facts: dict[str, Any]
    text: Sequence[str | Sequence[Mapping[str, Any]]]

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(self.facts | other.facts, [*self.text, *other.text])


def by_variable(model: Model, value: Any) -> dict[str, Any]:
    """`value` under the variables' names, so that scripts see one form however many there are."""
    return value if isinstance(value, dict) else {model.space.layout.names[0] or "field": value}


def of_model(model: Model) -> Outcome:
    within = model.errors.within_runs
    facts = {
        "n_sensors": model.observation.size,
        "expected_rmse": by_variable(model, model.expected_rmse),
        "baseline_rmse": by_variable(model, model.baseline_rmse),
        "baseline": "the mean" if model.climatology is None else "the climatology",
        "within_runs_rmse": None
        if within is None
        else by_variable(model, model.space.layout.by_variable(within.tolist())),
        **asdict(model.summary),
    }
    return Outcome(facts, model.describe())


def of_score(model: Model, score: Any, title: str) -> Outcome:
    facts = {name: by_variable(model, getattr(score, name)) for name in ("rmse", "baseline_rmse", "rmse_by_snapshot")}
    return Outcome({"score": facts}, [f"{title}: {score}"])


def of_files(paths: Sequence[Any]) -> Outcome:
    names = sorted(map(str, paths))
    return Outcome({"written": names}, [f"Wrote {', '.join(names)}"] if names else [])


def of_device(machine: Machine, scheduler: str | None = None) -> Outcome:
    label = f"Dask ({scheduler})" if scheduler else resolve(machine.keywords["xp"]).label
    return Outcome({"device": label}, [f"Computed on {label}"])
