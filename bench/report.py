"""Rewrite a page's marked tables from one benchmark's results.

Usage: report.py speed RESULTS_FOLDER PAGE, which also draws the page's chart
       report.py circuit|overload|loopback|hedging RESULTS_FILE PAGE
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
from statistics import mean
from typing import Any

Row = dict[str, Any]
# The text that goes after each of a page's marks, by the mark's name.
Tables = dict[str, str]

OURS = ["adaptive", "defaults"]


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


def chart(rows: list[Row]) -> str:
    """A bar for each ratio, on a logarithmic axis from the line where the two are level."""
    step, top, level, doubling = 22, 56, 710, 56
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
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1000 {height}" font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"Measured on {os.cpu_count()} cores of {model[1] if model else 'a CPU'}, {platform.machine()} Linux."


def speed(results: Path, picture: Path) -> Tables:
    rows = [row for path in sorted(results.glob("*.json")) for row in json.loads(path.read_text())]
    rows.sort(key=lambda row: row["host"])
    compared = [row for row in rows if row.get("peer_ns")]
    picture.write_text(chart([row for row in compared if "healthy" in row["case"].lower()]))
    return {
        "hardware": hardware(),
        "comparisons": comparisons(compared),
        "costs": costs([row for row in rows if not row.get("peer_ns")]),
    }


def goal(text: str, met: bool) -> str:
    return f"{text}, met" if met else f"{text}, **missed**"


def subjects(rows: list[Row]) -> list[str]:
    return [*OURS, *sorted({row["subject"] for row in rows} - set(OURS))]


def title(subject: str) -> str:
    return f"libbreaker {subject}" if subject in OURS else subject.replace("-", " ")


def wrong(row: Row, kinds: Iterable[str] = ("refused", "let_through")) -> float:
    return float(100 * sum(row[kind] for kind in kinds) / row["calls"])


def circuit(rows: list[Row]) -> Tables:
    names = subjects(rows)
    peers = names[len(OURS) :]
    runs = {
        run: {row["subject"]: row for row in results}
        for run, results in groupby(rows, key=lambda row: (row["scenario"], row["rate"]))
    }

    def cell(name: str, results: dict[str, Row]) -> str:
        row = results[name]
        text = f"{wrong(row):.1f}"
        if text == f"{min(map(wrong, results.values())):.1f}":
            text = f"**{text}**"
        return f"{text} ({wrong(row, ['refused']):.1f} + {wrong(row, ['let_through']):.1f})" if name in OURS else text

    def behind(name: str, run: tuple[str, int]) -> float:
        return wrong(runs[run][name]) - min(wrong(runs[run][peer]) for peer in peers)

    def against(measure: str, unit: str, most: float, values: dict[str, float]) -> list[str]:
        best = min(peers, key=values.__getitem__)
        ours = (f"{values[name]:.2f}{unit}" for name in OURS)
        verdict = goal(f"{most:g}{unit}", values["adaptive"] <= most)
        return [measure, *ours, f"{values[best]:.2f}{unit}, {title(best)}", verdict]

    means = {name: mean(wrong(results[name]) for results in runs.values()) for name in names}
    gaps = {name: max((behind(name, run), run) for run in runs) for name in names}
    hangs = {name: wrong(runs["hang", 20][name]) for name in names}
    goals = [
        against("Mean of the rows", "%", 4, means),
        against("Worst row, behind that row's best peer", " points", 2.5, {name: gaps[name][0] for name in names}),
        against("The hang at 20 calls/s", "%", 3, hangs),
    ]
    worst = ["The preset's worst row is {} at {:,} calls/s.".format(*gaps["adaptive"][1])]
    every_row = [
        [scenario, f"{rate:,}", *(cell(name, results) for name in names)] for (scenario, rate), results in runs.items()
    ]
    every_row.append(["mean", "", *(f"{means[name]:.1f}" for name in names)])
    header = ["Wrong decisions", *map(title, OURS), "Best peer", "The preset's goal"]
    return {
        "circuit-goals": "\n\n".join([table(header, goals), *worst]),
        "circuit": table(["Scenario", "Calls/s", *map(title, names)], every_row),
    }


def in_time(row: Row) -> float:
    return float(100 * row["answers"] / row["possible"])


def slowdown(row: Row) -> float:
    return float(row["took"] / row["unloaded"]) if row["answers"] else math.inf


def overload(rows: list[Row]) -> Tables:
    names = subjects(rows)

    def cells(case: str, results: Iterable[Row]) -> list[str]:
        texts = {row["subject"]: f"{in_time(row):.1f}% at {slowdown(row):.1f}x" for row in results}
        return [case, *(texts[name] for name in names)]

    def of(name: str, overloaded: bool) -> list[Row]:
        return [row for row in rows if (row["subject"], row["overloaded"]) == (name, overloaded)]

    def answers(measure: str, overloaded: bool, least: float) -> list[str]:
        worst = {name: min(map(in_time, of(name, overloaded))) for name in names}
        return [measure, *(f"{worst[name]:.1f}%" for name in names), goal(f"{least:g}%", worst["adaptive"] >= least)]

    def times(measure: str, most: float) -> list[str]:
        worst = {name: max(map(slowdown, of(name, overloaded=True))) for name in names}
        return [measure, *(f"{worst[name]:.2f}x" for name in names), goal(f"{most:g}x", worst["adaptive"] <= most)]

    goals = [
        answers("Overload: answers in time", overloaded=True, least=90),
        times("Overload: their time", most=3),
        answers("Room to spare: answers in time", overloaded=False, least=95),
    ]
    cases = groupby(rows, key=lambda row: row["case"])
    return {
        "overload-goals": table(["In the worst case", *map(title, names), "The preset's goal"], goals),
        "overload": table(["Case", *map(title, names)], (cells(*case) for case in cases)),
    }


def loopback(rows: list[Row]) -> Tables:
    def cells(row: Row) -> list[str]:
        return [title(row["subject"]), f"{in_time(row):.1f}%", f"{slowdown(row):.1f}x"]

    return {"loopback": f"{table(['Client', 'Answers in time', 'Their time'], map(cells, rows))}\n\n{hardware()}"}


def hedging(rows: list[Row]) -> Tables:
    def cells(row: Row) -> list[str]:
        extra = row["requests"] / row["calls"] - 1
        return [row["hedge_after"], f"{row['p50']:,.0f} ms", f"{row['p99']:,.0f} ms", f"{extra:.1%}"]

    header = ["`hedge_after`", "50th percentile", "99th percentile", "Extra requests"]
    return {"hedging": f"{table(header, map(cells, rows))}\n\n{hardware()}"}


def main(benchmark: str, results: Path, page: Path) -> None:
    if benchmark == "speed":
        tables = speed(results, page.with_suffix(".svg"))
    else:
        report = {"circuit": circuit, "overload": overload, "loopback": loopback, "hedging": hedging}[benchmark]
        tables = report(json.loads(results.read_text()))
    text = page.read_text()
    for name, content in tables.items():
        before, mark, rest = text.partition(f"<!-- bench: {name} -->\n")
        _, end, after = rest.partition("<!-- end -->")
        if not end:
            sys.exit(f"{page} has no place marked for {name}")
        text = f"{before}{mark}{content}\n{end}{after}"
        print(content, end="\n\n")
    page.write_text(text)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
