"""See where a blocked tensor's elements lie, what shares memory, and where a model reorders.

python tutorials/opaque_layouts.py [--picture FILE]
"""

import argparse

import minitorch
from minitorch import nn

CHANNELS, HEIGHT, WIDTH = 20, 2, 2


def places():
    """The memory of one image in each format, as the channel of each slot, or -1 for padding."""
    x = minitorch.arange(float(CHANNELS)).view(1, -1, 1, 1).repeat(1, 1, HEIGHT, WIDTH)
    y = x.to_opaque("nChw16c")
    print(y.shape, y.layout, y.format)

    # An opaque tensor hides its memory, so we spell the format out with ordinary ops.
    padded = nn.functional.pad(x[0], (0, 0, 0, 0, 0, -CHANNELS % 16), value=-1)
    blocked = padded.view(-1, 16, HEIGHT, WIDTH).permute(0, 2, 3, 1)
    print(f"{x.numel()} elements in {blocked.numel()} slots, as {list(blocked.shape)}")
    return x.flatten(), blocked.flatten()


def shares_memory(tensor, op):
    """Whether a write to the op's result shows in the tensor."""
    op(tensor).add_(1)
    return bool(tensor.any())


def sharing():
    makers = {
        "strided": lambda: minitorch.zeros(1, CHANNELS, HEIGHT, WIDTH),
        "plain": lambda: makers["strided"]().to_opaque("plain"),
        "nChw16c": lambda: makers["strided"]().to_opaque("nChw16c"),
    }
    ops = {
        "detach": lambda x: x.detach(),
        "reshape": lambda x: x.reshape(CHANNELS, -1),
        "transpose": lambda x: x.transpose(2, 3),
        "to_dense": lambda x: x.to_dense(),
        "clone": lambda x: x.clone(),
    }
    print(" " * 10, *(f"{kind:>8}" for kind in makers))
    for name, op in ops.items():
        answers = ["shares" if shares_memory(make(), op) else "copies" for make in makers.values()]
        print(f"{name:10}", *(f"{answer:>8}" for answer in answers))


def reorders():
    model = nn.Sequential(
        nn.Conv2d(3, 32, 3),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 32, 3),
        nn.Flatten(),
        nn.Linear(32 * 5 * 5, 10),
    )
    x = minitorch.randn(8, 3, 16, 16)
    for layer in model:
        with minitorch.profiler.trace() as events:
            x = layer(x)
        print(f"{type(layer).__name__:12} {x.format:8} {changes_of_format(events)}")

    with minitorch.profiler.trace() as events:
        x.sum().backward()
    print(f"{'backward':21} {changes_of_format(events)}")


def changes_of_format(events):
    changes = [" -> ".join(event.formats) for event in events if event.op == "reorder"]
    return ", ".join(changes) or "no reorder"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--picture", metavar="FILE", help="draw the memory (needs matplotlib)")
    args = parser.parse_args()

    plain, blocked = places()
    sharing()
    reorders()

    if args.picture:
        import pictures

        pictures.memory(args.picture, {"plain": plain, "nChw16c": blocked})


if __name__ == "__main__":
    main()
