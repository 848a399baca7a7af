"""What the tutorials draw when given --picture. It needs matplotlib, from the `vision` extra."""

from contextlib import contextmanager

import numpy as np
from matplotlib import pyplot
from matplotlib.colors import ListedColormap

pyplot.rcParams |= {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}


@contextmanager
def _figure(path, width, height):
    figure = pyplot.figure(figsize=(width, height), dpi=90, layout="constrained")
    yield figure
    figure.savefig(path)


def _losses(axes, training, held_out):
    """`training` has the loss of every step, and `held_out` maps some steps to theirs."""
    axes.plot(range(1, len(training) + 1), training, linewidth=0.7, label="training batch")
    axes.plot(list(held_out), list(held_out.values()), "o-", markersize=4, label="held out")
    axes.set(xlabel="step", ylabel="loss")


def _numbered_cells(axes, numbers):
    """A grid of whole numbers, coloured by value. Negative ones are left grey."""
    palette = ListedColormap(pyplot.get_cmap("Pastel1").colors[:7]).with_extremes(bad="0.92")
    cells = np.ma.masked_less(numbers, 0)
    axes.pcolormesh(cells % palette.N, cmap=palette, vmin=0, vmax=palette.N, edgecolor="white")
    for (row, column), number in np.ma.ndenumerate(cells):
        axes.text(column + 0.5, row + 0.5, number, ha="center", va="center", fontsize=9)
    axes.set(xticks=[], yticks=[], aspect="equal", anchor="N", frame_on=False)
    axes.invert_yaxis()


def curve_fit(path, t, measured, waves):
    with _figure(path, 7, 3) as figure:
        axes = figure.subplots()
        axes.plot(t, measured, ".", color="0.7", label="measured")
        for step, wave in waves.items():
            axes.plot(t, wave, label=f"after {step} steps")
        axes.set_xlabel("t")
        axes.legend()


def conv_net(path, training, held_out, images, labels, guesses):
    with _figure(path, 9, 3.4) as figure:
        left, right = figure.subfigures(1, 2)
        axes = left.subplots()
        _losses(axes, training, held_out)
        axes.legend()
        right.suptitle("guesses for held-out images, the least sure first", fontsize=10)
        samples = zip(images, labels.tolist(), guesses.tolist(), strict=True)
        for axes, (image, label, guess) in zip(right.subplots(3, 6).flat, samples, strict=False):
            axes.imshow(image[0], cmap="gray_r")
            title, colour = (guess, "black") if guess == label else (f"{guess}, not {label}", "red")
            axes.set_title(title, color=colour, fontsize=10)
            axes.axis("off")


def memory(path, slots_by_format):
    with _figure(path, 9.5, 2.4) as figure:
        for axes, (name, slots) in zip(figure.subplots(1, 2), slots_by_format.items(), strict=True):
            lines = slots.long().numpy().reshape(-1, 16)
            _numbered_cells(axes, lines)
            axes.set_yticks(np.arange(len(lines)) + 0.5, range(0, lines.size, 16))
            axes.set(title=name, ylabel="offset")


def embeddings(path, places):
    with _figure(path, 7, 3.4) as figure:
        for axes, (when, aisles) in zip(figure.subplots(1, 2), places.items(), strict=True):
            for points in aisles:
                axes.scatter(*points.t(), s=10)
            axes.set_title(f"{when} training")


def owners(path, maps):
    with _figure(path, 8, 2.3) as figure:
        for axes, (name, ranks) in zip(figure.subplots(1, len(maps)), maps.items(), strict=True):
            _numbered_cells(axes, ranks.long().numpy())
            axes.set_title(name)


def language_model(path, training, held_out, baseline):
    with _figure(path, 7, 3) as figure:
        axes = figure.subplots()
        _losses(axes, training, held_out)
        axes.axhline(baseline, color="0.4", linestyle="--", label="counting pairs")
        axes.legend()
