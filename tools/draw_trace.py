"""Usage: draw_trace.py TRACE.json FROM_END_MS WIDTH_MS > PICTURE.svg. Draws a part of the streams of a Weir trace."""

import json
import sys
from html import escape
from typing import Any

LEFT, WIDTH, ROW, TOP = 90, 800, 44, 8
COLOURS = {"upload": "#3b7dd8", "download": "#3a9d5d", "wait": "#d9dde3"}

Event = dict[str, Any]


def draw(events: list[Event], from_end: float, span: float) -> str:
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    rows = {tid: TOP + ROW * index for index, tid in enumerate(sorted(names))}
    start = max(e["ts"] for e in events if e["ph"] == "E") - from_end

    def x_of(event: Event) -> float:
        return float(LEFT + min(max(event["ts"] - start, 0), span) * WIDTH / span)

    bottom = TOP + ROW * len(rows)
    shapes, arrows = [], []
    begun: dict[object, Event] = {}
    for tid, y in rows.items():
        label = names[tid].split('"')[1] if '"' in names[tid] else names[tid]
        shapes.append(f'<text x="8" y="{y + 18}">{escape(label)}</text>')
    for event in events:
        if event["ph"] in "Bs":
            begun[event["ph"], event.get("id", event["tid"])] = event
        elif event["ph"] == "E" and (width := x_of(event) - x_of(first := begun["B", event["tid"]])) > 0:
            colour = COLOURS.get(event["name"], "#e08a2e")
            box = f'x="{x_of(first):.1f}" y="{rows[event["tid"]]}" width="{width:.1f}" height="26"'
            shapes.append(f'<rect {box} fill="{colour}" stroke="white"/>')
        elif event["ph"] == "f" and LEFT < x_of(first := begun["s", event["id"]]) and x_of(event) < LEFT + WIDTH:
            path = f"M{x_of(first):.1f} {rows[first['tid']] + 13}L{x_of(event):.1f} {rows[event['tid']] + 13}"
            arrows.append(f'<path d="{path}" stroke="#333" marker-end="url(#tip)"/>')
    scale = f"{span / 1000:g} ms. Grey is a wait, and each arrow leads from a record to its wait."
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {LEFT + WIDTH + 8} {bottom + 14}"',
            '  font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>',
            '<marker id="tip" refX="7" refY="3" markerWidth="7" markerHeight="6" orient="auto">',
            '<path d="M0 0L7 3L0 6z" fill="#333"/></marker>',
            *shapes,
            *arrows,
            f'<text x="{LEFT}" y="{bottom + 4}" fill="#555">{scale}</text></svg>',
        ]
    )


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as trace:
        print(draw(json.load(trace), float(sys.argv[2]) * 1000, float(sys.argv[3]) * 1000))
