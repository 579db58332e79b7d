"""The HTML of the report. Every function takes plain text and escapes it."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..plot.style import save_png

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff; max-width: 60rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere }
h1 { line-height: 1.2 }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d5dbe1 }
.lead { font-size: 1.15rem; background: #eaf3f9; border-left: 4px solid #0072b2; padding: .7rem 1rem }
img { display: block; max-width: 100%; margin: 1rem auto }
.table { overflow: auto; max-height: 28rem; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .2rem .8rem; border-bottom: 1px solid #e3e7eb; text-align: left }
th { position: sticky; top: 0; background: #f3f5f7 }
@media print { .table { max-height: none } }
"""


def page(title: str, parts: Iterable[str]) -> str:
    """`parts` are HTML from the functions below."""
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    head = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<h1>{escape(title)}</h1>",
    ]
    return "\n".join([*head, *parts, "</body>\n</html>\n"])


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(*sentences: str, lead: bool = False) -> str:
    opening = '<p class="lead">' if lead else "<p>"
    return f"{opening}{escape(' '.join(filter(None, sentences)))}</p>"


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(_cell(cell))}</{tag}>" for cell in cells) + "</tr>"

    return "\n".join(
        ['<div class="table"><table>', line("th", header), *(line("td", r) for r in rows), "</table></div>"]
    )


def picture(ax: Any, description: str) -> str:
    """The whole figure of `ax`."""
    save_png(ax.figure, file := io.BytesIO())
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}">'


def _cell(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, Integral):
        return "" if np.isnan(float(value)) else f"{value:.6g}"
    return str(value)
