"""From the options that state the user's question to the keywords of `fit`."""

import re
from pathlib import Path
from typing import Any

from ..fields.labelled import layout_of
from ..files import open_series
from ..files.contents import Contents
from ..files.sources import TABLES, find_sources
from ..training.question import measured_numbers
from .fitting import file_and_variable, site_keywords, static_map, stations
from .options import Data, QuestionOptions, Site, listed
from .reading import Fields
from .region import Region

# A box, perhaps with the variable before it: "x=1:3,y=-1:1" or "u:x=1:3".
_BOX = re.compile(r"(?:([^=:]+):)?([^=:]+=[^=]*(?:,[^=:]+=[^=]*)*)")


def question_paths(question: QuestionOptions) -> list[str]:
    """The files that the options name, as they are spelt there."""
    texts = [*_outputs(question).values(), question.focus or ""]
    maps = [
        file_and_variable(text)[0] for text in texts if _is_file(text) or (":" in text and not _BOX.fullmatch(text))
    ]
    return [str(path) for path in (*maps, question.candidates) if path]


def question_keywords(question: QuestionOptions, site: Site, data: Data, fields: Fields) -> dict[str, Any]:
    """With those of `site`, which depend on what is measured."""
    layout, keywords = layout_of(fields.inside, None), dict[str, Any]()
    if numbers := measured_numbers(listed(question.measured) if question.measured else None, layout):
        keywords["measured"] = [layout.names[number] for number in numbers]
    measured = fields.only(keywords["measured"]) if numbers else fields
    if outputs := _outputs(question):
        keywords["outputs"] = {name: _output(text, data, fields) for name, text in outputs.items()}
    if (focus := question.focus) is not None:
        is_map = _BOX.fullmatch(focus) or (_is_file(focus) and focus not in outputs)
        keywords["focus"] = _mask(focus, fields, "--focus") if is_map else listed([focus])
    if question.candidates is not None:
        keywords["candidates"] = stations(question.candidates, measured, "candidates")
    return keywords | site_keywords(site, fields, measured)


def _outputs(question: QuestionOptions) -> dict[str, str]:
    """What each name stands for."""
    pairs = list[tuple[str, str]]()
    for text in question.outputs or ():
        name, *what = (part.strip() for part in re.split("[=:]", text, maxsplit=1))
        pairs += [(name, what[0])] if what else [(one, one) for one in listed([name])]
        if what and re.match(r"[-+\d.]*(:[-+\d.]*)?(,|$)", what[0]):
            raise ValueError(f"--outputs is {text!r}; give a name and then a box, as in nino34=lat=-5:5,lon=190:240")
    if len(outputs := dict(pairs)) < len(pairs):
        raise ValueError("--outputs has a name twice; give each output its own")
    return outputs


def _output(text: str, data: Data, fields: Fields) -> Any:
    if _BOX.fullmatch(text) and not _is_file(text):
        return _mask(text, fields, "--outputs")
    if ":" not in text and not _is_file(text):
        return open_series(data.files, text, **data.joining)
    path, name = file_and_variable(text)
    if name is not None and (Path(path).suffix.lower() in TABLES or _is_along_time(path, name, fields)):
        return open_series(path, name, dayfirst=data.dayfirst, decimal=data.decimal)
    return _mask(text, fields, "--outputs")


def _mask(text: str, fields: Fields, option: str) -> Any:
    if (box := _BOX.fullmatch(text)) is None or _is_file(text):
        return static_map(text, fields, option)
    if box[1] and box[1] not in fields.inside:
        raise ValueError(f"{option} names {box[1]!r}, which is not among the variables {list(fields.inside)}")
    return Region.of(box[2], option).masks(fields.inside[[box[1]]] if box[1] else fields.inside)


def _is_file(text: str) -> bool:
    return bool(text) and Path(file_and_variable(text)[0]).exists()


def _is_along_time(path: str, name: str, fields: Fields) -> bool:
    """Whether an array has one axis, and that is none of a grid's."""
    source = find_sources(path)[0]
    with source.opened() as arrays:
        sizes = [size for size in arrays[Contents(source, arrays).require(name)].shape if size > 1]
    return len(sizes) == 1 and all(size != sizes[0] for dim, size in fields.whole.sizes.items() if dim != fields.time)
