"""Fills the page's template with a run's figures and charts."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import timedelta
from importlib import resources
from typing import Any

import jinja2
import matplotlib.style

from alfagent.envs.plugins import plugin_for
from alfagent.report import charts
from alfagent.report.history import History
from alfagent.report.network import MAX_DRAWN, network_chart
from alfagent.report.style import STYLE, inline_svg
from alfagent.storage import LineageDB

_GAINS_LISTED = 8


def render_page(lineage: LineageDB, run: str) -> str:
    history = History(lineage, run)
    gains, deaths = history.largest_gains(_GAINS_LISTED), history.deaths()
    champion = lineage.load_genome(history.champion.id)
    settings = lineage.settings(run)
    style = history.style and plugin_for(history.run.env_id).network_style(settings["env_kwargs"])
    with matplotlib.style.context(["default", STYLE]):
        figures = {
            "fitness": charts.fitness_chart(history),
            "deaths": deaths and charts.deaths_chart(deaths),
            "ancestry": charts.ancestry_chart(history, gains),
            "network": network_chart(champion, style=style),
            "size": charts.size_chart(history),
            "species": charts.species_chart(history),
            "metrics": charts.metrics_chart(history.metrics()),
        }
        svgs = {name: figure and inline_svg(figure) for name, figure in figures.items()}
    del settings["interface"]  # arrays, which say nothing to a reader
    emitters, goal = settings.pop("emitters", []), settings.pop("goal", None)
    (stored,) = lineage.sql("SELECT versions FROM runs WHERE name = ?", (run,))
    return _template().render(
        history=history,
        run=history.run,
        champion=history.champion,
        charts=svgs,
        gains=gains,
        operators=history.operators(),
        fates=Counter(species.cause for species in lineage.species(run)),
        settings=list(_flattened(settings)),
        versions=json.loads(stored["versions"]),
        emitters=emitters,
        goal=goal,
        max_drawn=MAX_DRAWN,
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": _number, "duration": _duration}
    return environment.from_string(resources.files().joinpath("page.html").read_text("utf-8"))


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _number(value: float | None) -> str:
    if value is None:
        return "\N{EN DASH}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 100 else str(timedelta(seconds=round(seconds)))
