"""A drawing of a genome: a column of nodes for each layer, and a curve for each connection.

All coordinates are in inches.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from alfagent.envs.plugins import GridView, ReportStyle
from alfagent.genome import BIAS, INPUT, OUTPUT, Floats, Genome, node, split_gene, split_node
from alfagent.report.history import Doubles
from alfagent.report.style import BLUE, INK, MUTED, ORANGE, RULE, WIDTH, new_figure

MAX_DRAWN = 400  # connections; the strongest are drawn

# Above this many connections, the strongest would be scattered over too many nodes to follow.
_LARGE_GENOME, _NODES_OF_LARGE = 2000, 16  # the latter in each layer
_MAX_NAMED = 64  # nodes in a column
_MAX_COUNTED = 6  # layers; with more, their headings have no room for a count
_NODE_PITCH, _BLOCK, _MARGIN, _HEADING = 0.115, 0.36, 0.6, 0.4

type Indices = NDArray[np.int64]


def network_chart(genome: Genome, *, style: ReportStyle | None) -> Figure:
    """Inputs and hidden nodes appear only if a drawn connection touches them."""
    is_large = genome.n_connections > _LARGE_GENOME
    drawn = _backbone(genome) if is_large else _strongest(genome.weights, MAX_DRAWN)
    sources, targets = split_gene(genome.genes[drawn])
    always = [node(INPUT, BIAS), *node(OUTPUT, np.arange(genome.n_outputs))]
    nodes = np.unique(np.r_[sources, targets, always])
    layer_of, index_of = split_node(nodes)
    layer_ids, counts = np.unique(layer_of, return_counts=True)

    view, buttons = (style.view, style.action_names) if style else (None, ())
    if len(buttons) != genome.n_outputs:
        buttons = ()
    if view and (index_of[layer_of == INPUT] > view.rows * view.columns).sum() > view.columns:
        view = None  # the other inputs would not fit below the grid
    tallest = min(int(counts[int(view is not None) :].max()), _MAX_NAMED)
    height = max((view.rows + 2) * _BLOCK if view else 2.4, tallest * _NODE_PITCH)
    figure = new_figure(height + _HEADING, layout=None)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, -_HEADING))
    axes.set_axis_off()

    left = view.columns * _BLOCK if view else _MARGIN
    columns = np.linspace(left, WIDTH - _MARGIN, len(layer_ids))
    places = np.empty((len(nodes), 2))
    for x, layer_id in zip(columns, layer_ids.tolist(), strict=True):
        members = layer_of == layer_id
        if layer_id == INPUT and view:
            places[members] = _draw_view(axes, view, index_of[members])
            x, heading = x / 2, view.title
        else:
            names = _names(layer_id, index_of[members], buttons)
            places[members] = _draw_column(axes, x, height, members.sum(), names)
            heading = _heading(genome, layer_id, members.sum())
        axes.text(x, -0.04, heading, ha="center", va="bottom", color=MUTED)
    starts, ends = places[nodes.searchsorted(sources)], places[nodes.searchsorted(targets)]
    feedback = split_node(sources)[0] >= split_node(targets)[0]
    axes.add_collection(_connections(starts, ends, genome.weights[drawn], feedback))
    return figure


def _strongest(weights: Floats | Doubles, count: int) -> Indices:
    """The positions of the largest magnitudes, weakest first."""
    return np.abs(weights).argsort(kind="stable")[-count:]


def _backbone(genome: Genome) -> Indices:
    """The strongest connections among the nodes that weigh most on the outputs, weakest first.

    Each layer has an equal share, as the scale of the weights differs from one to the next.
    """
    sources, targets = split_gene(genome.genes)
    is_weight = sources != node(INPUT, BIAS)  # biases would cross the whole drawing
    source_layers, source_indices = split_node(sources)
    is_shown = np.zeros(node(OUTPUT + 1, 0), bool)
    is_shown[node(OUTPUT, 0) :] = True
    for layer_id in reversed(genome.layer_ids[:-1]):
        outgoing = (source_layers == layer_id) & is_weight & is_shown[targets]
        totals = np.bincount(source_indices[outgoing], np.abs(genome.weights[outgoing]))
        is_shown[node(layer_id, _strongest(totals, _NODES_OF_LARGE))] = True
    between = np.flatnonzero(is_weight & is_shown[sources] & is_shown[targets])
    target_layers = split_node(targets[between])[0]
    drawn, ranks = [], []
    for layer_id in genome.layer_ids[1:]:
        incoming = between[target_layers == layer_id]
        share = MAX_DRAWN // (len(genome.layers) - 1)
        drawn.append(incoming[_strongest(genome.weights[incoming], share)])
        ranks.append(np.linspace(0, 1, len(drawn[-1])))
    return np.concatenate(drawn)[np.concatenate(ranks).argsort(kind="stable")]


def _heading(genome: Genome, layer_id: int, shown: int) -> str:
    if layer_id == INPUT:
        return f"inputs\n{shown - 1} of {genome.n_inputs}"
    title = "outputs" if layer_id == OUTPUT else f"layer {layer_id}"
    size, activation = genome.layer(layer_id)
    count = f", {shown} of {size}" if shown < size and len(genome.layers) <= _MAX_COUNTED else ""
    return f"{title}\n{activation.name.lower()}{count}"


def _names(layer_id: int, indices: Indices, buttons: Sequence[str] = ()) -> Sequence[str]:
    if layer_id == INPUT:
        return ["bias" if index == BIAS else str(index - 1) for index in indices]
    return (buttons or [str(index) for index in indices]) if layer_id == OUTPUT else ()


def _draw_column(axes: Axes, x: float, height: float, count: int, names: Sequence[str]) -> Doubles:
    places = np.column_stack([np.full(count, x), (np.arange(count) + 0.5) / count * height])
    _draw_nodes(axes, places, size=np.clip(45 * height / count, 1.5, 9))
    if 0 < len(names) <= _MAX_NAMED:
        offset, side = (-0.12, "right") if x < WIDTH / 2 else (0.12, "left")
        for y, name in zip(places[:, 1], names, strict=True):
            axes.text(x + offset, y, name, ha=side, va="center", fontsize=7 if count > 16 else 9)
    return places


def _draw_view(axes: Axes, view: GridView, indices: Indices) -> Doubles:
    """The tile inputs where they lie on the screen, and the others in a row below."""
    for row, column in np.ndindex(view.rows, view.columns):
        is_agent = (row, column) == view.agent
        corner, color = (column * _BLOCK, row * _BLOCK), "#f97066" if is_agent else RULE
        axes.add_artist(Rectangle(corner, _BLOCK, _BLOCK, fc=color, ec="white", lw=1.5))
    rows, columns = np.divmod(indices - 1, view.columns)
    is_tile = (indices != BIAS) & (indices <= view.rows * view.columns)
    rows[~is_tile], columns[~is_tile] = view.rows, 2 * np.arange((~is_tile).sum())
    places: Doubles = (np.column_stack([columns, rows + 0.4 * ~is_tile]) + 0.5) * _BLOCK
    _draw_nodes(axes, places, size=5)
    for (x, y), name in zip(places[~is_tile], _names(INPUT, indices[~is_tile]), strict=True):
        axes.text(x, y + 0.1, name, ha="center", va="top")
    return places


def _draw_nodes(axes: Axes, places: Doubles, size: float) -> None:
    x, y = places.T
    axes.scatter(x, y, s=size**2, color=INK, edgecolors="white", linewidths=0.5, zorder=3)


def _connections(
    starts: Doubles, ends: Doubles, weights: Floats, feedback: NDArray[np.bool_]
) -> LineCollection:
    """Cubic curves that leave a node to the right and enter one from the left."""
    reach = np.where(feedback, 0.6, (ends - starts)[:, 0] / 2)
    lift = -0.35 * feedback  # makes a loop of a node's connection to itself
    controls = np.stack([starts, starts + np.c_[reach, lift], ends + np.c_[-reach, lift], ends], 1)
    t = np.linspace(0, 1, 24)
    bezier = np.c_[(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]
    # By rank: a few huge weights would otherwise leave all the others invisible.
    strength = np.linspace(1, 0, len(weights), endpoint=False)[::-1] ** 3
    colors = to_rgba_array([ORANGE, BLUE])[(weights > 0).astype(int)]
    colors[:, 3] = 0.2 + 0.55 * strength
    return LineCollection(
        list(bezier @ controls),
        colors=colors,
        linewidths=0.4 + 1.2 * strength,
        linestyles=["dashed" if backward else "solid" for backward in feedback] or "solid",
    )
