"""A call, and operands, for each elementwise entry of the table. `t` is the library."""

import numpy as np

import minitorch
from minitorch import codegen
from minitorch.ops.generated import functions

ENTRIES = {
    op.entry.schema.full_name: op.entry
    for op in codegen.load(codegen.BUILT_IN_TABLE)
    if op.entry.elementwise
}

# How users reach the helpers, and the entries that have arguments with no default.
SPELLINGS = {
    "_div": lambda t, a, b: a / b,
    "_trunc_divide": lambda t, a, b: t.div(a, b, rounding_mode="trunc"),
    "_rsub": lambda t, a, b: a.__rsub__(b),
    "_rdiv": lambda t, a, b: a.__rtruediv__(b),
    "_rpow": lambda t, a, b: a.__rpow__(b),
    "_logit": lambda t, a: a.logit(),
    "normal_cdf": lambda t, a: (
        functions.normal_cdf(a) if isinstance(a, minitorch.Tensor) else t.special.ndtr(a)
    ),
    "_celu": lambda t, a: t.nn.functional.celu(a, 0.5),
    "_softshrink": lambda t, a: t.nn.functional.softshrink(a, 0.25),
    "_glu": lambda t, a, b: t.nn.functional.glu(t.stack([a, b.expand_as(a)]), 0)[0],
    "_clamp": lambda t, a, b, c: t.clamp(a, b, c),
    "_where": lambda t, a, b: t.where(a > 0.1, a, b),
    "_masked_fill": lambda t, a: a.masked_fill(a > 0.1, 2),
    "_nan_to_num": lambda t, a: a.nan_to_num(1, 2),
    "_prelu": lambda t, a, b: t.nn.functional.prelu(a, b.flatten()[:1]),
    "_gelu": lambda t, a: t.nn.functional.gelu(a),
    "_gelu_tanh": lambda t, a: t.nn.functional.gelu(a, approximate="tanh"),
    "_mse_loss": lambda t, a, b: t.nn.functional.mse_loss(a, b.expand_as(a), reduction="none"),
    "_huber_loss": lambda t, a, b: t.nn.functional.huber_loss(a, b.expand_as(a), "none", 0.7),
    "_binary_cross_entropy": lambda t, a, b: t.nn.functional.binary_cross_entropy(
        a.sigmoid(), b.sigmoid().expand_as(a), reduction="none"
    ),
    "_binary_cross_entropy_with_logits": lambda t, a, b, c: (
        t.nn.functional.binary_cross_entropy_with_logits(
            a, b.expand_as(a), reduction="none", pos_weight=c.detach()
        )
    ),
    "round.decimals": lambda t, a: t.round(a, decimals=1),
    "threshold": lambda t, a: t.nn.functional.threshold(a, 0.25, 2),
}
# PyTorch has no derivative for these.
CONSTANT = {"floor_divide"}
FLOATING = [name for name, entry in ENTRIES.items() if entry.dtypes != "integral"]
PUBLIC = [name for name in ENTRIES if name not in SPELLINGS]


def spelling(name):
    if name in SPELLINGS:
        return SPELLINGS[name]
    in_nn = ENTRIES[name].python_module == "nn"
    return lambda t, *operands: getattr(t.nn.functional if in_nn else t, name)(*operands)


def shapes(name, first, others=None):
    count = sum(argument.type == "Tensor" for argument in ENTRIES[name].schema.arguments)
    return [first, *[first if others is None else others] * (count - 1)]


def inside_every_domain(name, first, others=None):
    rng = np.random.default_rng(0)
    return [np.asarray(rng.uniform(0.05, 0.95, shape)) for shape in shapes(name, first, others)]
