"""The look that all charts share, and their way into the page."""

import io
from typing import Any, Literal

from markupsafe import Markup
from matplotlib.figure import Figure

WIDTH = 10.0  # inches
INK, MUTED, RULE = "#1c2430", "#667085", "#e4e7ec"
BLUE, ORANGE, GREY = "#2563c9", "#d9620f", "#98a2b3"

STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": MUTED,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "grid.color": RULE,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "svg.fonttype": "none",  # text stays text, to search and to read aloud
    "svg.hashsalt": "alfagent",  # the same run gives the same page
    "text.color": INK,
    "text.parse_math": False,  # a "$" in a name is no formula
    "xtick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
}


def new_figure(height: float, layout: Literal["constrained"] | None = "constrained") -> Figure:
    # Not through pyplot, which would pick a window system and keep the figure for ever.
    return Figure(figsize=(WIDTH, height), layout=layout)


def inline_svg(figure: Figure) -> Markup:
    """Safe to embed as it is: matplotlib escapes all text."""
    document = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(document, format="svg", metadata=no_metadata, transparent=True)
    svg = document.getvalue()
    return Markup(svg[svg.index("<svg") :])
