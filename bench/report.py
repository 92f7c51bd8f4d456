"""Rewrite the marked parts of the performance page, and its chart, from the benchmarks' results.

Usage: report.py RESULTS_FOLDER PROTECTION_SCORE PAGE
"""

import json
import math
import os
import platform
import re
import sys
from collections.abc import Iterable
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def ratio(row: Row) -> float:
    return float(row["peer_ns"] / row["ours_ns"])


def comparisons(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        target = row.get("target")
        verdict = "" if not target else f"{target:g}x" if ratio(row) >= target else f"{target:g}x, **missed**"
        times = figure(row["ours_ns"]), row["peer"], figure(row["peer_ns"])
        return [row["host"], row["case"], *times, f"{ratio(row):.2f}x", verdict]

    return table(["Host", "Call", "libbreaker, ns", "Peer", "Peer, ns", "Speed", "Goal"], map(cells, rows))


def costs(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        value, unit = (row["value"], row["unit"]) if "value" in row else (row["ours_ns"], "ns")
        return [row["host"], row["case"], f"{figure(value)} {unit}"]

    return table(["Host", "Measure", "Result"], map(cells, rows))


def protection(rows: list[Row], count: str, out_of: str) -> str:
    def cells(scenario: str, rate: int, results: Iterable[Row]) -> list[str]:
        shares = {row["breaker"]: round(100 * row[count] / row[out_of], 1) for row in results}
        best = min(shares.values())
        marked = (f"**{best}%**" if shares[name] == best else f"{shares[name]}%" for name in breakers)
        return [scenario, f"{rate:,}", *marked]

    breakers = sorted({row["breaker"] for row in rows}, key=lambda name: (name != "libbreaker", name))
    runs = groupby((row for row in rows if row[out_of]), key=lambda row: (row["scenario"], row["rate"]))
    header = ["Scenario", "Calls/s", *(name.replace("-", " ") for name in breakers)]
    return table(header, (cells(*run, results) for run, results in runs))


def chart(rows: list[Row]) -> str:
    """A bar for each ratio, on a logarithmic axis from the line where the two are level."""
    step, top, level, doubling = 22, 56, 640, 56
    height = top + step * len(rows) + 12
    parts = ['<text x="16" y="24" font-weight="bold">Speed of a healthy call, as a multiple of the peer\'s</text>']
    for power in range(-2, 5):
        x = level + doubling * power
        parts.append(f'<path d="M{x} {top - 4}V{height - 12}" stroke="{"#d8dee4" if power else "#57606a"}"/>')
        parts.append(f'<text x="{x}" y="{top - 10}" text-anchor="middle" fill="#57606a">{2**power:g}x</text>')
    for index, row in enumerate(rows):
        y = top + step * index
        length = round(doubling * min(max(math.log2(ratio(row)), -2), 4))
        colour = "#1a7f64" if length >= 0 else "#c4432b"
        label = escape(f"{row['host']}: {row['case']}, against {row['peer']}")
        parts.append(f'<text x="{level - 2 * doubling - 8}" y="{y + 14}" text-anchor="end">{label}</text>')
        parts.append(
            f'<rect x="{level + min(length, 0)}" y="{y + 2}" width="{abs(length)}" height="16" fill="{colour}"/>'
        )
        parts.append(f'<text x="{level + max(length, 0) + 6}" y="{y + 14}">{ratio(row):.1f}x</text>')
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 930 {height}" font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"Measured on {os.cpu_count()} cores of {model[1] if model else 'a CPU'}, {platform.machine()} Linux."


def main(results: Path, score: Path, page: Path) -> None:
    rows = [row for path in sorted(results.glob("*.json")) for row in json.loads(path.read_text())]
    rows.sort(key=lambda row: row["host"])
    compared = [row for row in rows if row.get("peer_ns")]
    scores = json.loads(score.read_text())
    parts = {
        "hardware": hardware(),
        "comparisons": comparisons(compared),
        "costs": costs([row for row in rows if not row.get("peer_ns")]),
        "refused": protection(scores, "refused", "healthy"),
        "let-through": protection(scores, "let_through", "down"),
    }
    marked = re.compile(r"(<!-- bench: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
    page.write_text(marked.sub(lambda part: f"{part[1]}{parts[part[2]]}\n{part[3]}", page.read_text()))
    page.with_suffix(".svg").write_text(chart([row for row in compared if "healthy" in row["case"].lower()]))
    print(parts["comparisons"])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
