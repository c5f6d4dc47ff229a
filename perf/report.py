"""Rewrites the generated tables and the charts of doc/performance.md from one run of the benchmarks.

usage: report.py RESULTS_FOLDER DOC_FOLDER
"""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

PEERS = {
    "opencv": "OpenCV",
    "cusolver-column-major": "cuSOLVER, column-major",
    "cusolver-row-major": "cuSOLVER, row-major",
    "eigen": "Eigen, one thread",
    "hyperscan": "Hyperscan",
    "libyara": "libyara",
    "rabin-karp": "Rabin-Karp, one thread",
}
TECHNIQUES = ["exact", "replicated", "reference-binned", "both-binned", "equal-clusters", "capped"]
CHARTED = [
    "sift/exact/1080p",
    "sift/exact/4k",
    "bfmatch/16384",
    "twoview/essential",
    "twoview/fundamental",
    "cholesky/f32/10000x32",
    "cholesky/f32/10000x128",
    "cholesky/f32/2000",
    "cholesky/f32/16384",
    "cholesky/f64/8192",
    "search/random/10000",
    "search/text/10000",
    "search/random/10000-host",
]

Rows = list[list[str]]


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

    def cell(self, name: str, key: str = "real_time", unit: float = 1) -> str:
        value = self.runs.get(name, {}).get(key)
        return "" if value is None else shown(value / unit)

    def gains(self, name: str) -> list[tuple[float, str]]:
        """Over each peer. A peer on the CPU always starts from the host."""
        ours = self.runs[f"{name}/cuda"]["real_time"]
        theirs = {peer: self.runs.get(f"{name.removesuffix('-host')}/{peer}") for peer in PEERS}
        return [(run["real_time"] / ours, peer) for peer, run in theirs.items() if run]


def shown(value: float) -> str:
    """Three digits, or all of those before the point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def with_peers(results: Results, pattern: str, counters: dict[str, tuple[str, float]]) -> str:
    """`counters` maps a column's title to a counter and its unit."""
    names = results.names(pattern)
    others = {
        suffix: f"{title}, ms"
        for suffix, title in {"cpu": "CPU back end", **PEERS}.items()
        if any(f"{name}/{suffix}" in results.runs for name in names)
    }
    rows = (
        [f"`{name}`", results.cell(f"{name}/cuda")]
        + [results.cell(f"{name}/cuda", *counter) for counter in counters.values()]
        + [results.cell(f"{name}/{suffix}") for suffix in others]
        for name in names
    )
    return table(["Benchmark", "CUDA, ms", *counters, *others.values()], rows)


def techniques(results: Results) -> str:
    def both(name: str, key: str = "real_time", unit: float = 1) -> str:
        cells = [results.cell(name.format(s), key, unit) for s in ("house", "points200")]
        return ", ".join(filter(None, cells))

    ways = {f"`{name}`": f"-{name}/cuda" for name in TECHNIQUES}
    ways["The default on one CPU thread"] = "/one-thread"
    ways["Naive atomic scatter"] = "-scatter/cuda"
    rows = (
        [
            title,
            both("tensor/{}" + way),
            both("tensor/contract-{}" + way),
            both("tensor/contract-{}" + way, "tensor_bytes", 1e6),
            both("tensor/{}" + way, "peak_bytes", 1e6),
            both("tensor/contract-{}" + way, "imbalance") if title[0] == "`" else "",
        ]
        for title, way in ways.items()
    )
    header = ["Technique", "Match, ms", "One H(X), ms", "Tensor, MB", "Peak, MB", "Imbalance"]
    return table(header, rows)


def hmm(results: Results) -> str:
    rows: Rows = []
    for name in results.names("hmm/(?!sweep|select|score-each).*"):
        ours = results.runs[f"{name}/cuda"]
        speeds = [shown(ours["frames"] / 1e6), shown(ours["FLOP"] / 1e12)]
        rows.append([f"`{name}`", shown(ours["real_time"]), *speeds])
    header = ["Benchmark", "CUDA, ms", "Million frames/s", "TFLOP/s"]
    return table(header, rows)


def scaling(results: Results) -> str:
    columns = [("size", 1.0), ("real_time", 1.0), ("peak_bytes", 1e6)]
    rows = (
        [f"`{name[:-3]}`"]
        + [results.cell(f"{name[:-3]}/{n}x/cuda", *column) for n in (1, 10) for column in columns]
        for name in results.names("scale/.*/1x")
    )
    return table(["Benchmark", "Size", "ms", "Peak, MB", "Ten times", "ms", "Peak, MB"], rows)


def chart(results: Results) -> str:
    """A bar per benchmark: the gain over its fastest peer, on a logarithmic axis."""
    left, decade, top, step = 200, 110, 40, 24
    bottom = top + step * len(CHARTED)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{bottom + 30}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="20">Times as fast as the peer: {escape(results.machine)}</text>',
    ]
    for power in range(5):
        x = left + decade * power
        parts.append(f'<path d="M{x} {top}V{bottom}" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{10**power:,}</text>')
    for row, name in enumerate(CHARTED):
        gains = results.gains(name)
        if not gains:
            continue
        gain, peer = min(gains)
        y, end = top + step * row + 16, left + decade * math.log10(gain)
        parts += [
            f'<text x="{left - 10}" y="{y}" text-anchor="end">{name}</text>',
            f'<path d="M{left} {y - 4}H{end:.0f}" stroke="#0072b2" stroke-width="14"/>',
            f'<text x="{max(end, left) + 6:.0f}" y="{y}">{shown(gain)} x {PEERS[peer]}</text>',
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


def sections(results: Results) -> dict[str, str]:
    gigabytes = {"GB/s": ("bytes", 1e9)}
    features = {"Keypoints": ("keypoints", 1.0), "Paired, %": ("paired_percent", 1.0)}
    return {
        "machine": f"Measured on an {results.machine}.",
        "collection": with_peers(
            results,
            "collection/.*",
            {
                "Pairs": ("pairs", 1),
                "Verified": ("verified_pairs", 1),
                "Database, MB": ("database_bytes", 1e6),
            },
        ),
        "sift": with_peers(results, "sift/(exact|fast)/.*", features),
        "pipeline": with_peers(results, "sift/pipeline/.*", {"Frames/s": ("frames", 1)}),
        "matcher": with_peers(results, "bfmatch/.*", {"Tera-operations/s": ("operations", 1e12)}),
        "twoview": with_peers(
            results,
            "twoview/(?!one-).*",
            {"AUC": ("auc", 1), "False pairs": ("false_pairs", 1)},
        ),
        "twoview-one": with_peers(results, "twoview/one-.*", {}),
        "tensor": with_peers(results, "tensor/(house|points200|image4000)", {}),
        "techniques": techniques(results),
        "hmm": hmm(results),
        "hmm-many": with_peers(results, "hmm/(select|score-each).*", {}),
        "cholesky": with_peers(results, "cholesky/.*", {"TFLOP/s": ("FLOP", 1e12), **gigabytes}),
        "solve": with_peers(results, "(solve|least-squares).*", {}),
        "search": with_peers(results, "search/(?!20MB).*", {"Compile, ms": ("compile_ms", 1)}),
        "search-small": with_peers(results, "search/20MB.*", {}),
        "optim": with_peers(
            results,
            "(de|lshade|cma|scatter|harmony|foraging).*",
            {"Million evaluations/s": ("evaluations", 1e6)},
        ),
        "scaling": scaling(results),
    }


def replace(path: Path, content: str) -> None:
    temporary = path.with_suffix(".tmp")
    temporary.write_text(content)
    temporary.replace(path)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    results, page = Results(Path(sys.argv[1])), Path(sys.argv[2]) / "performance.md"
    made = sections(results)
    text = re.sub(
        r"(<!-- bench: (\S+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}\n{made[found[2]]}\n\n{found[3]}",
        page.read_text(),
        flags=re.DOTALL,
    )
    replace(page.with_name("speed.svg"), chart(results))
    replace(page.with_name("hmm-sweep.svg"), hmm_sweep(results))
    replace(page, text)


if __name__ == "__main__":
    main()
