"""The page's HTML. Every function here escapes the text that it is given."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources
from typing import Any

from bcaller import __version__
from bcaller.report.columns import WORDS, Column
from bcaller.report.schema import Figures


def note(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def picture(title: str, image: bytes, wide: bool = False) -> str:
    """As an image, so that nothing in the SVG can run or reach the page."""
    source = f"data:image/svg+xml;base64,{base64.b64encode(image).decode()}"
    return (
        f"<figure{' class=wide' * wide}><figcaption>{escape(title)}</figcaption>"
        f'<img alt="{escape(title)}" src="{source}"></figure>'
    )


def _cell(value: Any, form: str) -> str:
    if value is None:
        return "<td></td>"
    if form == WORDS:
        return f"<td>{escape(value)}</td>"
    return f'<td data-value="{value:.10g}">{value:{form}}</td>'


def table(titles: Sequence[str], forms: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    head = "".join(f"<th><button>{escape(title)}</button></th>" for title in titles)
    body = "\n".join(f"<tr>{''.join(map(_cell, row, forms))}</tr>" for row in rows)
    return (
        f"<div class=table><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def sample_table(figures: Figures, columns: Iterable[Column]) -> str:
    """Only the columns and samples that have a value."""
    filled = [(column, values) for column in columns if (values := column.values(figures))]
    rows = [
        [sample, *(values.get(sample) for _, values in filled)]
        for sample in figures.samples
        if any(sample in values for _, values in filled)
    ]
    titles, forms = [each.title for each, _ in filled], [each.form for each, _ in filled]
    return table(["Sample", *titles], [WORDS, *forms], rows) if rows else ""


def tiles(figures: Figures, columns: Iterable[Column]) -> str:
    """The values of a lone sample."""
    shown = "".join(
        f"<div><dt>{escape(column.title)}</dt><dd>{value:{column.form}}</dd></div>"
        for column in columns
        for value in column.values(figures).values()
    )
    return shown and f"<dl>{shown}</dl>"


def document(title: str, sections: dict[str, str]) -> str:
    """`sections` holds HTML by heading."""
    style, script = (
        resources.files("bcaller.report").joinpath(name).read_text("utf-8")
        for name in ("page.css", "sort.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += f"script-src 'sha256-{digest}'"
    anchors = {heading: heading.lower().replace(" ", "-") for heading in sections}
    links = "".join(f'<a href="#{anchors[heading]}">{heading}</a>' for heading in sections)
    body = "\n".join(
        f'<section id="{anchors[heading]}"><h2>{heading}</h2>{content}</section>'
        for heading, content in sections.items()
    )
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>BCaller report: {escape(title)}</title><style>{style}</style></head>
<body><header><h1>BCaller report: {escape(title)}</h1><nav>{links}</nav></header>
<main>{body}</main>
<footer>BCaller {__version__}. Click a column's name to sort by it.</footer>
<script>{script}</script></body></html>
"""
