"""Count each breaker's wrong decisions in the circuit comparison, and print them as JSON.

Usage: score.py FOLDER

traffic.py gives the formats of the files in the folder.
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

from traffic import runs


def score(folder: Path) -> list[dict[str, object]]:
    breakers = sorted({path.suffixes[-2][1:] for path in folder.glob("*.ran")})
    tallies: defaultdict[tuple[str, int, str], Counter[str]] = defaultdict(Counter)
    for run in runs(folder):
        down = run.trace.with_suffix(".down").read_bytes()
        for breaker in breakers:
            ran = Path(f"{run.trace}.{breaker}.ran").read_bytes()
            assert len(ran) == len(down), f"{breaker} replayed another {run.trace.name}"
            let_through = (int.from_bytes(ran) & int.from_bytes(down)).bit_count()
            served = ran.count(1) - let_through
            tallies[run.scenario, run.rate, breaker].update(
                calls=len(down), refused=down.count(0) - served, let_through=let_through
            )
    return [
        {"scenario": scenario, "rate": rate, "subject": breaker, **tally}
        for (scenario, rate, breaker), tally in tallies.items()
    ]


if __name__ == "__main__":
    json.dump(score(Path(sys.argv[1])), sys.stdout, indent=1)
