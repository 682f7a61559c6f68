"""The charts of a run over time. One with nothing to show is None."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from alfagent.report.history import Deaths, Doubles, Gain, History
from alfagent.report.style import BLUE, GREY, ORANGE, new_figure

_MAX_POINTS = 600  # of a noisy series; beyond that, neighbours are averaged
_MAX_MARKED_POINTS = 30
_METRICS_PER_ROW = 3


def fitness_chart(history: History) -> Figure | None:
    best, mean = history.scores()
    if not np.isfinite(best[1]).any():
        return None
    figure = new_figure(3.2)
    axes = figure.subplots()
    _plot(axes, _thinned(mean), GREY, "mean of those played" if history.style else "mean")
    _plot(axes, best, BLUE, "champion")
    _label(axes, _score_name(history))
    _legend(axes)
    return figure


def size_chart(history: History) -> Figure:
    figure = new_figure(2.6)
    newborns = history.newborn_sizes()
    panels = (("Connections", "n_connections"), ("Hidden nodes", "n_hidden"))
    for row, (title, field) in enumerate(panels, start=1):
        axes = figure.add_subplot(1, len(panels), row)
        _plot(axes, _thinned(newborns[[0, row]]), GREY, "mean of newborns")
        _plot(axes, history.series(field), BLUE, "champion")
        top = max(1.0, axes.get_ylim()[1])
        axes.set_ylim(-0.03 * top, 1.05 * top)
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        _label(axes, title)
    _legend(axes)
    return figure


def species_chart(history: History) -> Figure | None:
    generations, sizes = history.species_sizes()
    if not sizes.size:
        return None
    if len(generations) == 1:  # a band needs some width
        generations, sizes = generations + np.array([-0.5, 0.5]), sizes.repeat(2, axis=1)
    # Not `stackplot`, which draws each of thousands of species across the whole run.
    bands = []
    for size, top in zip(sizes, sizes.cumsum(axis=0), strict=True):
        present = np.flatnonzero(size)
        if present.size:
            life = slice(max(present[0] - 1, 0), present[-1] + 2)
            upper, lower = np.c_[generations, top][life], np.c_[generations, top - size][life]
            bands.append(np.r_[upper, lower[::-1]])
    figure = new_figure(3.0)
    axes = figure.subplots()
    colors = colormaps["tab20"](np.arange(len(bands)) % 20)
    axes.add_collection(PolyCollection(bands, facecolors=colors, linewidths=0))
    axes.margins(0)
    axes.autoscale_view()
    _label(axes, "Members of each species")
    return figure


def ancestry_chart(history: History, gains: list[Gain]) -> Figure | None:
    points = np.array([(genome.generation, history.score(genome)) for genome in history.line]).T
    points = points[:, np.isfinite(points[1])]
    if points.shape[1] < 2:
        return None
    figure = new_figure(3.0)
    axes = figure.subplots()
    axes.plot(*points, color=BLUE, drawstyle="steps-post")
    for number, gain in enumerate(gains, start=1):
        axes.annotate(
            str(number),
            (gain.genome.generation, history.score(gain.genome)),
            color="white",
            fontsize=8,
            fontweight="bold",
            ha="center",
            va="center_baseline",
            bbox={"boxstyle": "circle,pad=0.25", "facecolor": ORANGE, "edgecolor": "white"},
        )
    axes.margins(y=0.1)
    _label(axes, f"{_score_name(history)} of each ancestor")
    return figure


def deaths_chart(deaths: Deaths) -> Figure:
    figure = new_figure(4.6)
    overall, by_time = figure.subplots(2, sharex=True, height_ratios=(1, 2.4))
    shares = deaths.counts.sum(axis=0) / deaths.counts.sum()
    overall.stairs(shares, deaths.distances, fill=True, color=ORANGE)
    overall.yaxis.set_major_formatter(PercentFormatter(1))
    overall.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    overall.set_title("Share of all failed episodes")
    shares = deaths.counts / deaths.counts.sum(axis=1, keepdims=True).clip(1)
    mesh = by_time.pcolormesh(
        deaths.distances,
        deaths.generations,
        np.ma.masked_equal(shares, 0),
        cmap="YlOrBr",
        norm=PowerNorm(0.4, vmin=0),  # so that the rare, furthest deaths still show
        rasterized=True,
    )
    by_time.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    by_time.set(title="By generation", xlabel=f"{deaths.unit} along the stage", ylabel="generation")
    scale = figure.colorbar(mesh, format=PercentFormatter(1), pad=0.015, aspect=25)
    scale.locator = MaxNLocator(4, steps=[1, 2, 5, 10])
    scale.outline.set_visible(False)
    return figure


def metrics_chart(metrics: dict[str, Doubles]) -> Figure | None:
    if not metrics:
        return None
    n_rows = -(-len(metrics) // _METRICS_PER_ROW)
    n_columns = -(-len(metrics) // n_rows)
    figure = new_figure(2.1 * n_rows)
    for position, (name, points) in enumerate(metrics.items(), start=1):
        axes = figure.add_subplot(n_rows, n_columns, position)
        _plot(axes, _thinned(points), BLUE)
        _label(axes, name)
    return figure


def _score_name(history: History) -> str:
    return f"Progress in {history.style.unit}" if history.style else "Fitness"


def _plot(axes: Axes, points: Doubles, color: str, label: str = "") -> None:
    points = points[:, np.isfinite(points[1])]
    marker = "." if points.shape[1] <= _MAX_MARKED_POINTS else ""
    axes.plot(*points, color=color, label=label, marker=marker)


def _thinned(points: Doubles) -> Doubles:
    points = points[:, np.isfinite(points[1])]
    if points.shape[1] <= _MAX_POINTS:
        return points
    return np.array([part.mean(axis=1) for part in np.array_split(points, _MAX_POINTS, axis=1)]).T


def _label(axes: Axes, title: str) -> None:
    axes.set(title=title, xlabel="generation")
    axes.xaxis.set_major_locator(
        MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    )


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0, reverse=True)
