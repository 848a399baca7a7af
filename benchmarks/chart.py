"""Draw the speed-ups that `program_step.py` and `train_step.py` printed.

cd benchmarks; (python program_step.py; python train_step.py) | python chart.py ../docs/speed.svg
"""

import re
import sys

from matplotlib import pyplot

PANELS = {
    "Whole programs": r"^(\w+) .*\| ([\d.]+)x$",
    "Stacks of layers": r"^(\w+) .*speed-up ([\d.]+)x",
}

printed = sys.stdin.read()
pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "minitorch", "font.size": 9}
figure, panels = pyplot.subplots(ncols=2, figsize=(9, 4.2), layout="constrained", sharex=True)
for axes, (title, pattern) in zip(panels, PANELS.items(), strict=True):
    rows = [(float(ratio), name) for name, ratio in re.findall(pattern, printed, re.MULTILINE)]
    ratios, names = zip(*sorted(rows), strict=True)
    axes.bar_label(axes.barh(names, ratios, color="#3572a5"), fmt="%.2fx", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.margins(x=0.15)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(title)
figure.supxlabel("Speed of a training step, over PyTorch 2.13's")
figure.savefig(sys.argv[1], metadata={"Date": None})
