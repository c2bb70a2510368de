"""Draws the ratios that `gpu_against_pytorch.py` measured."""

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

_STYLES = {"f32": ("#0072b2", "o"), "f16": ("#d55e00", "s"), "i8": ("#009e73", "^")}
_TICKS = (0.7, 1, 1.5, 2, 3, 5)


def plot(figures, device_name, path):
    names = list(dict.fromkeys(each.name for each in figures))
    canvas = Figure(figsize=(9.5, 1.3 + 0.28 * len(names)), layout="constrained")
    axes = canvas.subplots()
    for dtype, (colour, marker) in _STYLES.items():
        alike = [each for each in figures if each.dtype == dtype]
        ratios = [each.peer / each.ours for each in alike]
        lines = [names.index(each.name) for each in alike]
        axes.scatter(ratios, lines, color=colour, marker=marker, label=dtype, alpha=0.85, zorder=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.set_xticks(_TICKS, map(str, _TICKS))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(range(len(names)), names, fontsize=9)
    axes.invert_yaxis()
    axes.grid(color="#e4e4e4")
    axes.set_xlabel("PyTorch's time over ours (right of 1: ours is faster)")
    axes.set_title(f"Untuned kernels on an {device_name}")
    axes.legend(loc="lower right")
    with rc_context({"svg.fonttype": "none"}):
        canvas.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
