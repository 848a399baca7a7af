"""How a quick start hands its numbers to the check."""

import json


def report(name, value):
    """A number, a string, a tensor, an array, or lists of those."""
    print(f"\nresult: {json.dumps({name: value}, default=lambda item: item.tolist())}")


def checksums(model):
    """Two numbers that change with any of a model's parameters."""
    values = [parameter.detach().double() for parameter in model.parameters()]
    return [sum(x.abs().sum() for x in values), sum(x.square().sum() for x in values)]
