"""Draws the ratios of the run so far as docs/speed.png."""

from matplotlib.figure import Figure

from tests.support import ROOT

from .measure import RATIOS


def main():
    names = [name.replace("`", "") for name in reversed(RATIOS)]
    ratios, goals = zip(*reversed(RATIOS.values()), strict=True)
    figure = Figure(figsize=(8.5, 0.27 * len(names) + 1), layout="constrained")
    axes = figure.subplots()
    colours = ["#0072b2" if it >= 1 else "#d55e00" for it in ratios]
    axes.barh(names, [it - 1 for it in ratios], left=1, color=colours)
    axes.scatter(goals, names, marker="|", color="black", zorder=3, label="goal")
    for name, ratio, goal in zip(names, ratios, goals, strict=True):
        axes.text(1.05 * max(ratio, goal), name, f"{ratio:.1f}x", va="center", fontsize=8)
    axes.set(xscale="log", xlabel="speed as a multiple of the fastest peer's, past start-up")
    axes.set_xticks([0.5, 1, 2, 5, 10], ["0.5x", "1x", "2x", "5x", "10x"])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0.1, y=0.01)
    figure.legend(loc="outside upper right")
    figure.savefig(ROOT / "docs/speed.png", dpi=100)
