"""Puts the figures of one run of the benchmarks into doc/performance.md, and redraws its charts.

usage: report.py RESULTS_FOLDER DOC_FOLDER

In a table whose first column is "Benchmark", it fills the columns that COLUMNS names.
"""

import json
import math
import re
import sys
from html import escape
from pathlib import Path

# For a column's title: what follows the benchmark's name, and the counter to show.
COLUMNS = {
    "On the device": ("/cuda", "real_time"),
    "From the host": ("-host/cuda", "real_time"),
    "GPU": ("/cuda", "real_time"),
    "CPU back end": ("/cpu", "real_time"),
    "OpenCV": ("/opencv", "real_time"),
    "cuSOLVER": ("/cusolver-column-major", "real_time"),
    "Hyperscan": ("/hyperscan", "real_time"),
    "libyara": ("/libyara", "real_time"),
    "Accuracy": ("/cuda", "accuracy"),
    "AUC": ("/cuda", "auc"),
    "OpenCV's AUC": ("/opencv", "auc"),
    "Keypoints": ("/cuda", "keypoints"),
}
PEERS = ["OpenCV", "cuSOLVER", "Hyperscan", "libyara"]
# A column that is written by hand, with cells such as "1.03 with CudaSift".
OTHER_PEER = "Measured separately"
# A name that ends in "-host" is charted by its row's time from the host.
CHARTED = [
    "collection/68",
    "sift/exact/1080p",
    "sift/exact/4k",
    "sift/fast/1080p",
    "bfmatch/16384",
    "bfmatch/16384x256-float",
    "twoview/essential-host",
    "twoview/fundamental-host",
    "hmm/gmm",
    "hmm/categorical",
    "cholesky/f32/10000x32",
    "cholesky/f32/10000x128",
    "cholesky/f32/2000",
    "cholesky/f32/16384",
    "cholesky/f64/8192",
    "search/random/10000",
    "search/random/10000-host",
    "search/text/10000-host",
    "de/1024x32",
]

Row = dict[str, str]


class Results:
    """The median of each benchmark, with its counters. Times are in ms."""

    def __init__(self, folder: Path) -> None:
        self.runs: dict[str, dict[str, float]] = {}
        machines = set()
        for path in sorted(folder.glob("*.json")):
            content = json.loads(path.read_text())
            context = content["context"]
            machines.add(
                f"{context['gpu']} with {context['num_cpus']} CPU cores"
                f" and OpenCV {context['opencv']}"
            )
            for run in content["benchmarks"]:
                name = run["run_name"].split("/min_time")[0]
                if run.get("error_occurred"):
                    sys.exit(f"{name} failed: {run['error_message']}")
                if run.get("aggregate_name") == "median":
                    self.runs[name] = run
        if len(machines) != 1 or not self.names(".*"):
            sys.exit(f"{folder} must hold the results of one machine with a GPU")
        self.machine = machines.pop()

    def names(self, pattern: str) -> list[str]:
        return [name[:-5] for name in self.runs if re.fullmatch(f"({pattern})/cuda", name)]

    def cell(self, name: str, column: str) -> str:
        suffix, counter = COLUMNS[column]
        value = self.runs.get(name + suffix, {}).get(counter)
        return "" if value is None else shown(value)


def shown(value: float) -> str:
    """Three digits, or all of those before the point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def cells_of(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")[1:-1]]


def fill_tables(page: str, results: Results) -> tuple[str, dict[str, Row]]:
    """Returns the new page, and each benchmark's row."""
    rows: dict[str, Row] = {}

    def filled(table: re.Match[str]) -> str:
        header, rule, *lines = table[0].splitlines()
        made = [header, rule]
        for line in lines:
            row = dict(zip(cells_of(header), cells_of(line), strict=True))
            name = row["Benchmark"].strip("`")
            if f"{name}/cuda" not in results.runs:
                sys.exit(f"{name} is on the page, but was not measured")
            row.update({column: results.cell(name, column) for column in row if column in COLUMNS})
            rows[name] = row
            made.append("| " + " | ".join(row.values()) + " |")
        return "\n".join(made)

    return re.sub(r"^\| Benchmark .*(\n\|.*)+", filled, page, flags=re.MULTILINE), rows


def fastest_peer(row: Row) -> tuple[float, str]:
    cells = [(row[peer], peer) for peer in PEERS if row.get(peer)]
    cells += re.findall(r"([\d,.]+) with (\w+)", row.get(OTHER_PEER, ""))
    return min((float(time.replace(",", "")), peer) for time, peer in cells)


def chart(results: Results, rows: dict[str, Row]) -> str:
    """A bar per benchmark: the gain over its fastest peer, on a logarithmic axis."""
    left, decade, top, step = 200, 170, 40, 22
    bottom = top + step * len(CHARTED)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{bottom + 30}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="20">Times as fast as the fastest peer: {escape(results.machine)}</text>',
    ]
    for power in range(4):
        x = left + decade * power
        parts.append(f'<path d="M{x} {top}V{bottom}" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{10**power:,}</text>')
    for place, name in enumerate(CHARTED):
        time, peer = fastest_peer(rows[name.removesuffix("-host")])
        gain = time / results.runs[f"{name}/cuda"]["real_time"]
        y, end = top + step * place + 16, left + decade * math.log10(gain)
        parts += [
            f'<text x="{left - 10}" y="{y}" text-anchor="end">{name}</text>',
            f'<path d="M{left} {y - 4}H{end:.0f}" stroke="#0072b2" stroke-width="14"/>',
            f'<text x="{max(end, left) + 6:.0f}" y="{y}">{shown(gain)} x {peer}</text>',
        ]
    return "\n".join([*parts, "</svg>", ""])


def sweep_panel(results: Results, left: int, axis: str, kinds: dict[str, str]) -> list[str]:
    """Time per FLOP over one size, both on logarithmic axes."""

    def point(size: float, picoseconds: float) -> tuple[int, int]:
        return round(left + 46 * math.log2(size / 4)), round(
            280 - 60 * math.log10(picoseconds * 100)
        )

    parts = [f'<text x="{left + 160}" y="316" text-anchor="middle">{axis}</text>']
    for size in (4, 8, 16, 32, 64, 128, 256, 512):
        x = point(size, 1)[0]
        parts.append(f'<path d="M{x} 40V280" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="296" text-anchor="middle">{size}</text>')
    for level in (0.01, 0.1, 1, 10, 100):
        y = point(4, level)[1]
        parts.append(f'<path d="M{left} {y}h322" stroke="#ddd"/>')
        parts.append(f'<text x="{left - 6}" y="{y + 4}" text-anchor="end">{level}</text>')
    for row, (kind, colour) in enumerate(
        zip(kinds, ("#0072b2", "#d55e00", "#009e73"), strict=False)
    ):
        points = [
            point(int(name.split("/")[-1]), 1e12 / results.runs[f"{name}/cuda"]["FLOP"])
            for name in results.names(f"hmm/sweep/{kind}/.*")
        ]
        line = " ".join(f"{x},{y}" for x, y in points)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{x}" cy="{y}" r="2.5" fill="{colour}"/>' for x, y in points]
        place = f'x="{left + 318}" y="{56 + 16 * row}" text-anchor="end"'
        parts.append(f'<text {place} fill="{colour}">{kinds[kind]}</text>')
    return parts


def hmm_sweep(results: Results) -> str:
    states = {"categorical": "Training", "decode": "Viterbi", "long": "Training on one sequence"}
    features = {"gmm": "8 diagonal Gaussians a state", "full": "One full Gaussian a state"}
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" width="800" height="330"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="20">Picoseconds per FLOP: {escape(results.machine)}</text>',
        *sweep_panel(results, 50, "States", states),
        *sweep_panel(results, 450, "Features, with 32 states", features),
    ]
    return "\n".join([*parts, "</svg>", ""])


def replace(path: Path, content: str) -> None:
    temporary = path.with_suffix(".tmp")
    temporary.write_text(content)
    temporary.replace(path)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    results, page = Results(Path(sys.argv[1])), Path(sys.argv[2]) / "performance.md"
    text, rows = fill_tables(page.read_text(), results)
    text = re.sub(r"(?m)^Measured on an .*", f"Measured on an {results.machine}.", text)
    replace(page.with_name("speed.svg"), chart(results, rows))
    replace(page.with_name("hmm-sweep.svg"), hmm_sweep(results))
    replace(page, text)


if __name__ == "__main__":
    main()
