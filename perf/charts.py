"""The charts of the manual. report.py gives them their figures."""

import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

Table = np.ndarray[Any, Any]


def _panels(count: int, height: float = 3.6) -> tuple[Figure, Any]:
    figure = Figure((9, height), layout="constrained")
    return figure, figure.subplots(1, count)


def gains(by_benchmark: dict[str, tuple[float, str]]) -> Figure:
    """Each benchmark has its gain and its peer's name."""
    figure, axes = _panels(1, 0.26 * len(by_benchmark) + 1)
    bars = axes.barh(list(by_benchmark), [gain - 1 for gain, _ in by_benchmark.values()], left=1)
    axes.bar_label(bars, [f" {gain:.3g} x {peer}" for gain, peer in by_benchmark.values()])
    axes.set(xscale="log", xlim=(1, 3000), xlabel="Times as fast as the fastest peer")
    axes.invert_yaxis()
    return figure


def hmm_sweep(flop_rates: dict[str, float]) -> Figure:
    figure, panels = _panels(2)
    states = {"categorical": "Training", "decode": "Viterbi", "long": "Training on one sequence"}
    features = {"gmm": "8 diagonal Gaussians a state", "full": "One full Gaussian a state"}
    labels = "States", "Features, with 32 states"
    for axes, label, kinds in zip(panels, labels, (states, features), strict=True):
        for kind, title in kinds.items():
            names = [name for name in flop_rates if name.split("/")[2] == kind]
            sizes = [int(name.split("/")[-1]) for name in names]
            axes.loglog(sizes, [1e12 / flop_rates[name] for name in names], ".-", label=title)
        axes.set(xlabel=label, ylabel="Picoseconds per FLOP")
        axes.legend()
    return figure


def sift_curve(table: Table) -> Figure:
    figure, axes = _panels(1, 5)
    for scale in np.unique(table["imageScale"]):
        rows = table[table["imageScale"] == scale]
        axes.plot(rows["ms"], 100 * rows["correct"], ".-", label=f"imageScale {scale:g}")
        for row in rows[0], rows[-1]:
            axes.annotate(f" {row['filterScale']:g}", (row["ms"], 100 * row["correct"]))
    preset = table[table["isPreset"] == 1]
    axes.plot(preset["ms"], 100 * preset["correct"], "ko", label="The fast preset")
    axes.set_xlabel("Milliseconds at 1080p. Along a line, filterScale rises in steps of 0.1")
    axes.set_ylabel("Correct matches, % of exact mode's")
    axes.legend()
    return figure


def cholesky_launch(table: Table) -> Figure:
    """Blocks against threads, at each order's best tile size."""
    orders = np.unique(table["order"])
    figure, panels = _panels(len(orders))
    for axes, order in zip(panels, orders, strict=True):
        rows = table[(table["order"] == order) & (table["tile"] > 0)]
        best = rows[rows["ms"].argmin()]
        rows = rows[rows["tile"] == best["tile"]]
        blocks, ys = np.unique(rows["blocks"], return_inverse=True)
        threads, xs = np.unique(rows["threads"], return_inverse=True)
        times = np.full((len(blocks), len(threads)), np.nan)
        times[ys, xs] = rows["ms"]
        axes.imshow(times, cmap="Blues", norm=LogNorm(best["ms"], 30 * best["ms"]), aspect="auto")
        for x, y, time in zip(xs, ys, rows["ms"], strict=True):
            axes.text(x, y, f"{time:.2f}", ha="center", va="center")
        axes.set_xticks(range(len(threads)), threads)
        axes.set_yticks(range(len(blocks)), blocks)
        axes.set(title=f"Order {order}, tile {best['tile']}: ms", xlabel="Threads", ylabel="Blocks")
    return figure


def optim_speedup(table: Table) -> Figure:
    figure, panels = _panels(2)
    for axes, varied, fixed in zip(
        panels, ("dims", "population"), ("population", "dims"), strict=True
    ):
        largest = table[fixed].max()
        for name in np.unique(table["optimiser"]):
            rows = table[(table["optimiser"] == name) & (table[fixed] == largest)]
            axes.loglog(rows[varied], rows["gain"], ".-", label=name)
        axes.set(xlabel=f"{varied}, with {fixed} = {largest}", ylabel="Gain over one CPU thread")
        axes.legend()
    return figure


# Each draws the CSV of one perf_* program.
STUDIES = {
    "sift-curve": sift_curve,
    "cholesky-launch": cholesky_launch,
    "optim-speedup": optim_speedup,
}


def as_file(figure: Figure, machine: str, kind: str) -> bytes:
    """`kind` is svg or png."""
    figure.suptitle(machine, fontsize="medium")
    file = io.BytesIO()
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "cvannex"}):
        figure.savefig(file, format=kind, metadata={"Date": None, "Creator": None})
    return file.getvalue()
