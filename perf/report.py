"""Puts the figures of one run of the benchmarks into doc/performance.md, and redraws its charts.

usage: report.py RESULTS_FOLDER DOC_FOLDER

In a table whose first column is "Benchmark", it fills the columns that COLUMNS names.
"""

import json
import re
import sys
from pathlib import Path

import charts
import numpy as np

# For a column's title: what follows the benchmark's name, and the counter to show.
COLUMNS = {
    "On the device": ("/cuda", "real_time"),
    "From the host": ("-host/cuda", "real_time"),
    "GPU": ("/cuda", "real_time"),
    "CPU back end": ("/cpu", "real_time"),
    "OpenCV": ("/opencv", "real_time"),
    "cuSOLVER": ("/cusolver-column-major", "real_time"),
    "Ceres": ("/ceres", "real_time"),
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
                print(f"{name} was not measured, so its cells are left empty", file=sys.stderr)
            row.update({column: results.cell(name, column) for column in row if column in COLUMNS})
            rows[name] = row
            made.append("| " + " | ".join(row.values()) + " |")
        return "\n".join(made)

    return re.sub(r"^\| Benchmark .*(\n\|.*)+", filled, page, flags=re.MULTILINE), rows


def fastest_peer(row: Row) -> tuple[float, str]:
    cells = [(row[peer], peer) for peer in PEERS if row.get(peer)]
    cells += re.findall(r"([\d,.]+) with (\w+)", row.get(OTHER_PEER, ""))
    return min((float(time.replace(",", "")), peer) for time, peer in cells)


def replace(path: Path, content: bytes) -> None:
    temporary = path.with_suffix(".tmp")
    temporary.write_bytes(content)
    temporary.replace(path)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    results, page = Results(Path(sys.argv[1])), Path(sys.argv[2]) / "performance.md"
    text, rows = fill_tables(page.read_text(), results)
    text = re.sub(r"(?m)^Measured on an .*", f"Measured on an {results.machine}.", text)
    gains = {}
    for name in filter(results.names, CHARTED):
        time, peer = fastest_peer(rows[name.removesuffix("-host")])
        gains[name] = time / results.runs[f"{name}/cuda"]["real_time"], peer
    sweep = {name: results.runs[f"{name}/cuda"]["FLOP"] for name in results.names("hmm/sweep/.*")}
    figures = {"speed": charts.gains(gains), "hmm-sweep": charts.hmm_sweep(sweep)}
    for name, draw in charts.STUDIES.items():
        if (table := Path(sys.argv[1], f"{name}.csv")).exists():
            figures[name] = draw(
                np.genfromtxt(table, delimiter=",", names=True, dtype=None, encoding=None)
            )
    for name, figure in figures.items():
        kind = "png" if f"({name}.png)" in text else "svg"
        replace(page.with_name(f"{name}.{kind}"), charts.as_file(figure, results.machine, kind))
    replace(page, text.encode())


if __name__ == "__main__":
    main()
