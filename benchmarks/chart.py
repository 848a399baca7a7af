"""Draw the speed-ups that `train_step.py` printed.

python benchmarks/train_step.py | python benchmarks/chart.py docs/speed.svg
"""

import re
import sys

from matplotlib import pyplot

rows = re.findall(r"^(\w+) .*speed-up ([\d.]+)x", sys.stdin.read(), re.MULTILINE)
pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "minitorch"}
figure, axes = pyplot.subplots(figsize=(6.4, 3.0), layout="constrained")
bars = axes.barh([name for name, _ in rows], [float(ratio) for _, ratio in rows], color="#3572a5")
axes.bar_label(bars, fmt="%.2fx", padding=3)
axes.axvline(1, color="black", linewidth=1)
axes.invert_yaxis()
axes.margins(x=0.1)
axes.spines[["top", "right"]].set_visible(False)
axes.set_xlabel("Speed of a training step over PyTorch 2.13's best mode")
figure.savefig(sys.argv[1], metadata={"Date": None})
