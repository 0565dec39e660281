"""Every exhibit in its order, and the report, tables and summary that are made of them."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from polypdesk.core.agreement import (
    against_histology,
    detail,
    methods,
    overview,
    without_histology,
)
from polypdesk.core.agreement.analysis import PANELS, Analysis
from polypdesk.core.agreement.exhibits import Exhibit, Figure, Heatmap, Table, as_table, written
from polypdesk.core.names import is_amount
from polypdesk.db.tables import now
from polypdesk.db.terms import Answer

Colours = Mapping[Answer, str]

SECTIONS: dict[str, Callable[[Analysis], Iterator[Exhibit]]] = {
    "Overview": overview.exhibits,
    "Readers": detail.readers,
    "Classes": detail.classes,
    "Against histology": against_histology.exhibits,
    "Without histology": without_histology.exhibits,
    "Methods": methods.exhibits,
}
REPORT = "report.html"


def section(analysis: Analysis, name: str) -> list[Exhibit]:
    """Worked out when first asked for, and kept with the analysis."""
    if name not in analysis.built:
        analysis.built[name] = list(SECTIONS[name](analysis))
    found: list[Exhibit] = analysis.built[name]
    return found


def tables(analysis: Analysis) -> Iterator[Table]:
    every = (as_table(exhibit) for name in SECTIONS for exhibit in section(analysis, name))
    return (table for table in every if table.rows)


def summary(analysis: Analysis) -> dict[str, dict[str, dict[str, float | None]]]:
    """What `polypdesk agreement --json` prints. A figure that cannot be given is null."""
    found = {}
    for who in analysis.panels:
        agreed = overview.by_panel(analysis)[who.key]
        estimates = {key: getattr(agreed, key) for key in list(overview.MEASURES)[1:]}
        estimates["accuracy"] = against_histology.score(analysis, who.own).overall
        found[who.key] = {
            key: {"value": each.value, "low": each.low, "high": each.high}
            for key, each in estimates.items()
        }
    # With one level chosen, that level is everyone.
    found.setdefault("all", found[analysis.panels[0].key])
    blank = {key: dict.fromkeys(figure) for key, figure in found["all"].items()}
    return {key: found.get(key, blank) for key in PANELS}


def html(analysis: Analysis, colours: Colours) -> str:
    """One file that needs no script, font or picture from anywhere."""
    return markup(
        REPORT,
        analysis=analysis,
        colours=colours,
        sections={name: section(analysis, name) for name in SECTIONS},
        headlines=overview.headlines(analysis),
        cautions=list(filter(None, [overview.mask(analysis), overview.optimism(analysis)])),
        counting=overview.counting(analysis),
        paragraph=methods.paragraph(analysis),
        made=f"{now():%Y-%m-%d %H:%M} UTC by Polypdesk {version('polypdesk')}",
    )


def files(analysis: Analysis, colours: Colours) -> dict[str, bytes]:
    sheets = {f"{each.key}.csv": each.csv() for each in tables(analysis)}
    return {REPORT: html(analysis, colours).encode()} | sheets


def markup(template: str, **values: Any) -> str:
    """HTML in which every value is escaped. The page shares the report's templates."""
    return _templates().get_template(template).render(values)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["written"] = written
    templates.tests["figure"] = lambda value: isinstance(value, Figure)
    templates.tests["words"] = lambda value: isinstance(value, str) and not is_amount(value)
    templates.tests["heatmap"] = lambda value: isinstance(value, Heatmap)
    return templates
