"""Draws the ratios that `gpu_against_pytorch.py` measured."""

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

# By whether a workload is drawn: its label, colour and marker, and its place within a line.
_STYLES = {
    True: ("drawn shape", "#0072b2", "o", -0.12),
    False: ("fixed suite", "#d55e00", "s", 0.2),
}
_TICKS = (0.5, 0.7, 1, 1.5, 2, 3, 5)


def plot(figures, targets, title, path):
    kinds = list(targets)
    canvas = Figure(figsize=(9.5, 1.3 + 0.5 * len(kinds)), layout="constrained")
    axes = canvas.subplots()
    for is_drawn, (label, colour, marker, shift) in _STYLES.items():
        alike = [each for each in figures if each.is_drawn == is_drawn]
        places = [each.ratio for each in alike], [kinds.index(each.kind) + shift for each in alike]
        axes.scatter(*places, s=22, color=colour, marker=marker, label=label, alpha=0.6, zorder=3)
    means = [(mean, line) for line, (mean, _) in enumerate(targets.values()) if mean]
    axes.scatter(*zip(*means, strict=True), s=500, color="black", marker="|", label="target mean")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log")
    axes.set_xticks(_TICKS, map(str, _TICKS))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(range(len(kinds)), kinds)
    axes.invert_yaxis()
    axes.grid(axis="x", color="#e4e4e4")
    axes.set_xlabel("PyTorch's best time over ours (right of 1: ours is faster)")
    axes.set_title(title)
    axes.legend(loc="lower right", labelspacing=1)
    with rc_context({"svg.fonttype": "none"}):
        canvas.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
