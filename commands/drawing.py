"""`graph`: draws the compiled graph, with no network and no outside program."""

from collections.abc import Collection
from html import escape
from pathlib import Path

from langchain_core.runnables.graph import Graph

from graph.build import build_graph
from graph.strategies import load_strategy
from stores.config import find_home, load_config

ROW, WIDTH, HEIGHT, MIDDLE = 54, 140, 32, 220
STYLE = """
text { font: 14px system-ui, sans-serif; text-anchor: middle; dominant-baseline: central; fill: #12343b }
rect { fill: #e0f5f2; stroke: #0f8b80 } .swapped { fill: #fff1cf; stroke: #b7791f } .end { fill: #eee; stroke: #888 }
path { fill: none; stroke: #55666a } .if { stroke-dasharray: 4 3 } marker path { fill: #55666a }
"""


def draw(flag: Path | None, form: str, strategy: str | None, swaps: list[str]) -> None:
    nodes = load_strategy(load_config(find_home(flag), {"strategy": strategy}).settings.strategy, swaps).nodes
    graph = build_graph(nodes).get_graph()
    print(as_svg(graph, nodes) if form == "svg" else graph.draw_ascii() if form == "ascii" else graph.draw_mermaid())


def as_svg(graph: Graph, swapped: Collection[str]) -> str:
    """The nodes in a column, in order. An edge that skips some curves round them, and a conditional one is dashed."""
    rows = {name: row for row, name in enumerate(graph.nodes)}
    shapes = []
    for edge in graph.edges:
        start, end, skipped = (
            (rows[edge.source] + 0.5) * ROW,
            (rows[edge.target] + 0.5) * ROW,
            rows[edge.target] - rows[edge.source],
        )
        if skipped == 1:
            path = f"M{MIDDLE} {start + HEIGHT / 2}V{end - HEIGHT / 2}"
        else:
            side = 1 if rows[edge.target] % 2 else -1
            near, far = MIDDLE + side * WIDTH / 2, MIDDLE + side * (WIDTH / 2 + min(190, 30 * abs(skipped)))
            path = f"M{near} {start + 5}C{far} {start + 5} {far} {end - 5} {near} {end - 5}"
        shapes.append(f'<path class="{"if" if edge.conditional else "always"}" d="{path}" marker-end="url(#arrow)"/>')
    for name, row in rows.items():
        kind, centre = "end" if name.startswith("__") else "swapped" if name in swapped else "usual", (row + 0.5) * ROW
        box = f'x="{MIDDLE - WIDTH / 2}" y="{centre - HEIGHT / 2}" width="{WIDTH}" height="{HEIGHT}" rx="9"'
        shapes.append(f'<rect class="{kind}" {box}/><text x="{MIDDLE}" y="{centre}">{escape(name.strip("_"))}</text>')
    size = f'width="{2 * MIDDLE}" height="{len(rows) * ROW}" style="background: white"'
    arrow = (
        '<marker id="arrow" refX="7" refY="4" markerWidth="8" markerHeight="8" orient="auto">'
        '<path d="M0 1L7 4L0 7z"/></marker>'
    )
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', f"<style>{STYLE}</style>{arrow}", *shapes, "</svg>"]
    )
