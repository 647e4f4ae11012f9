"""Draws the ratios of the run so far as docs/speed.png."""

from matplotlib.figure import Figure

from tests.support import ROOT

from .measure import RATIOS


def main():
    names = list(RATIOS)[::-1]
    ratios, goals = zip(*(RATIOS[name] for name in names), strict=True)
    figure = Figure(figsize=(8.5, 0.27 * len(names) + 1), layout="constrained")
    axes = figure.subplots()
    colours = [
        "#0072b2" if it >= goal else "#d55e00" for it, goal in zip(ratios, goals, strict=True)
    ]
    names = [name.replace("`", "") for name in names]
    bars = axes.barh(names, [it - 1 for it in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{it:.2g}x" for it in ratios], padding=4, fontsize=8)
    axes.scatter(goals, names, marker="|", color="black", zorder=3, label="goal")
    axes.set(
        xscale="log", xlabel="speed as a multiple of the fastest peer's", xlim=(min(ratios) / 2, 25)
    )
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(y=0.01)
    axes.legend(frameon=False, loc="lower left")
    figure.savefig(ROOT / "docs/speed.png", dpi=100)
