"""From files that are read a step at a time to the series that they form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .series import Frame, Step, numbered
from .sources import INDEXES, Source


def is_stepped(source: Source, decimal: str | None = None) -> bool:
    if source.kind == "table":
        from .tables.steps import is_one_step

        return is_one_step(source, decimal)
    return source.kind == "mesh"


def steps_of(
    sources: Sequence[Source], wanted: Sequence[str] | None, decimal: str | None = None, *, from_zero: bool = False
) -> Iterator[list[Step]]:
    """The steps of each series: one for each case or index, and one for each name of files that differ by a number.

    Variables that are not `wanted` may be left unread; none stands for the main ones, and None for all.
    """
    if other := next((source for source in sources if source.kind != sources[0].kind), None):
        raise ValueError(f"{other} is of another kind than {sources[0]}; they cannot be joined.")
    if sources[0].kind == "table":
        from .tables.steps import table_steps

        yield numbered(table_steps(sources, decimal))
        return
    from .meshes import readers

    by_name: dict[str, list[Step]] = {}
    for source in sources:
        if source.suffix in INDEXES:
            yield readers.mesh_steps(source, wanted, from_zero=from_zero)
        else:
            by_name.setdefault(source.pattern, []).append(readers.step_of(source))
    yield from map(numbered, by_name.values())


def chosen(frame: Frame, wanted: Sequence[str]) -> dict[str, str]:
    """The quantity that each of the `wanted` names is, or is a component of. Without any, the main quantities."""
    quantities = frame.quantities()
    if not wanted:
        return {name: name for name, quantity in quantities.items() if quantity.is_main}
    owners = {part: name for name, quantity in quantities.items() for part in (name, *quantity.variables(name))}
    return {name: owners[key] for name in wanted if (key := name.replace("/", "_")) in owners}
