"""Make tensors, differentiate a function, and fit a curve with nothing but gradients.

python tutorials/tensors_and_autograd.py [--picture FILE]
"""

import argparse

import minitorch


def tensors():
    table = minitorch.arange(6.0).reshape(2, 3)
    print(table - table.mean(dim=0))  # the row of means is broadcast over both rows

    column = table[:, 1]  # a view: the same memory, with another shape and stride
    column += 10
    print(table)


def gradients():
    x = minitorch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    y = (x * x).sum()
    print(y)
    y.backward()
    print(x.grad)  # 2x

    # With create_graph, a gradient has a history too, and so a gradient of its own.
    (slope,) = minitorch.autograd.grad((x**3).sum(), x, create_graph=True)
    (curvature,) = minitorch.autograd.grad(slope.sum(), x)
    print(curvature)  # 6x


def wave(t, height, decay, frequency):
    return height * (-decay * t).exp() * (frequency * t).cos()


def fit(t, measured):
    """The wave's three numbers at the start, and after each step of gradient descent."""
    guess = minitorch.tensor([1.0, 1.0, 2.0], requires_grad=True)
    history = [guess.tolist()]
    for _ in range(300):
        loss = (wave(t, *guess) - measured).square().mean()
        loss.backward()
        with minitorch.no_grad():  # the update is no part of what we differentiate
            guess -= 0.3 * guess.grad
        guess.grad = None  # or the next backward would add to it
        history.append(guess.tolist())
    return history


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--picture", metavar="FILE", help="draw the fit (needs matplotlib)")
    args = parser.parse_args()

    tensors()
    gradients()

    minitorch.manual_seed(0)
    t = minitorch.linspace(0, 5, 200)
    measured = wave(t, height=2.0, decay=0.5, frequency=3.0) + 0.05 * minitorch.randn(200)
    history = fit(t, measured)
    print("height {:.1f}, decay {:.1f}, frequency {:.1f}".format(*history[-1]))

    if args.picture:
        import pictures

        waves = {step: wave(t, *history[step]) for step in (0, 20, 300)}
        pictures.curve_fit(args.picture, t, measured, waves)


if __name__ == "__main__":
    main()
