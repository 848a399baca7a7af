"""Runs a random program under minitorch and PyTorch in lockstep, and compares all that it does.

PyTorch's side is always strided: it models opaque and sparse tensors by the rules of
docs/layouts.md. After each step it takes over minitorch's values, so that rounding never adds up,
and the two agree on every tie and threshold. A step that PyTorch refuses is left out.
"""

import contextlib
import random
import warnings
from dataclasses import dataclass

import numpy as np
import torch
from oracle import dtype_name, tensors_of, values

import minitorch as mt
from minitorch.core import buffers

BLOCKED_FORMATS = {3: "nCw16c", 4: "nChw16c", 5: "nCdhw16c"}
# Of the largest number in a step. PyTorch rounds 16-bit floats at each step inside an op.
TOLERANCES = {"float64": 1e-7, "float32": 2e-4, "float16": 2e-2, "bfloat16": 8e-2}
FLOATS = [["float32"]] * 5 + [["float32", "float64"]] * 2 + [["float64"]]
FLOATS += [["float32", "float16"], ["float32", "bfloat16"]]
INTEGERS = ["int64", "int64", "int32", "int16", "int8", "uint8", "bool"]
MOST_ELEMENTS, LARGEST_VALUE = 6000, 100


class Refused(Exception):
    """PyTorch does not take this step, or its result is nothing to build on."""


@dataclass(eq=False)
class Value:
    ours: mt.Tensor
    theirs: torch.Tensor
    name: str

    shape = property(lambda self: tuple(self.ours.shape))
    ndim = property(lambda self: self.ours.ndim)
    dtype = property(lambda self: dtype_name(self.ours))
    is_float = property(lambda self: self.ours.is_floating_point())

    def __str__(self):
        x = self.ours
        strides = x.stride() if x.layout is mt.strided and not x.is_contiguous() else ""
        return f"{self.name}:{self.dtype}{list(x.shape)}{strides}{x.layout.name}/{x.format}" + (
            "/grad" * x.requires_grad
        )


def read(tensor):
    """The values, without the look that would make a blocked storage plain."""
    return values(tensor.detach().clone())


def largest(*arrays):
    return max((np.abs(a[np.isfinite(a)].astype(float)).max(initial=0) for a in arrays), default=0)


def spelled(function):
    """Where a step's function is written, and what it has closed over."""
    code, cells = function.__code__, function.__closure__ or ()
    pairs = zip(code.co_freevars, (cell.cell_contents for cell in cells), strict=True)
    held = [f"{name}={x!r:.80}" for name, x in pairs if not callable(x) and name != "entry"]
    return f"{code.co_qualname.split('.')[0]}:{code.co_firstlineno}[{', '.join(held)}]"


def check_padding(tensor):
    if blocked := tensor._blocked():
        clean = buffers.to_blocked(buffers.to_plain(blocked)).array
        assert np.array_equal(blocked.array.astype(float), clean.astype(float), True), "padding"


def in_strides(theirs, strides):
    """An op is free to choose its result's strides, and what follows depends on them."""
    if theirs.stride() == strides or not theirs.numel() or 0 in strides:
        return theirs
    return theirs.new_empty_strided(theirs.shape, strides).copy_(theirs)


class Program:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.choice, self.numbers = self.random.choice, np.random.default_rng(seed)
        self.floats = self.choice(FLOATS)
        self.values, self.leaves, self.listing, self.events = [], [], [], []
        self.hooks, self.watched = [], []
        self.count = self.compared_gradients = 0

    def chance(self, probability):
        return self.random.random() < probability

    # ---- Operands ----

    def keep(self, ours, theirs):
        self.count += 1
        return Value(ours, theirs, f"v{self.count}")

    def constant(self, array):
        value = self.keep(mt.tensor(array), torch.tensor(array))
        self.listing.append(f"{value} = {array.tolist()!s:.80}")
        return value

    def indices(self, limit, *shape):
        if not limit:
            raise Refused
        index = self.constant(self.numbers.integers(limit, size=shape))
        return self.to_opaque(index) if self.chance(0.15) else index

    def leaf(self, shape, dtype=None, scale=1.0, layout=None):
        dtype = dtype or self.choice(self.floats)
        array = np.asarray(self.numbers.standard_normal(shape) * scale)
        layout = layout or self.choice(["strided"] * 7 + ["opaque", "opaque", "sparse"])
        if layout == "sparse" and shape:
            kept = shape[: self.random.randint(1, len(shape))]
            array *= self.numbers.random(kept + (1,) * (len(shape) - len(kept))) < 0.5
        if "float" not in dtype:
            array = (
                array > 0 if dtype == "bool" else np.abs(array * 3) if "u" in dtype else array * 3
            )
        ours, theirs = (t.tensor(array).to(getattr(t, dtype)) for t in (mt, torch))
        if layout == "sparse" and shape:
            ours = ours.to_sparse(len(kept))
        elif layout == "opaque":
            ours = ours.to_opaque(self.format_for(len(shape)))
        elif len(shape) == 4 and self.chance(0.25):
            ours = ours.contiguous(memory_format=mt.channels_last)
            theirs = theirs.contiguous(memory_format=torch.channels_last)
        value = self.keep(ours, theirs.copy_(torch.tensor(read(ours))))
        if value.is_float and self.chance(0.8):
            ours.requires_grad_(), theirs.requires_grad_()
            self.leaves.append(value)
        self.listing.append(f"{value} = leaf")
        self.values.append(value)
        return value

    def new(self, shape, dtype=None, scale=1.0):
        """A leaf, or a view or a conversion of one."""
        shape, form = tuple(shape), self.choice(["leaf"] * 4 + ["blocked"] * 3 + ["view"] * 2)
        if form == "view" and shape:
            dim = self.random.randrange(len(shape))
            size, view = self.choice([
                (1, lambda t, x: x.expand(shape)),
                (shape[dim] + 1, lambda t, x: x.narrow(dim, 1, shape[dim])),
                (shape[dim] * 2, lambda t, x: x[(slice(None),) * dim + (slice(None, None, 2),)]),
            ])  # fmt: skip
            whole = self.leaf((*shape[:dim], size, *shape[dim + 1 :]), dtype, scale)
            return self.call(view, whole, kind="view")
        x = self.leaf(shape, dtype, scale)
        return self.to_blocked(x) if form == "blocked" else x

    def like(self, x, shape=None, dtype=None):
        """An earlier value of that shape and dtype, or a new one."""
        shape, dtype = x.shape if shape is None else tuple(shape), dtype or x.dtype
        earlier = [y for y in self.values if (y.shape, y.dtype) == (shape, dtype)]
        return self.choice(earlier) if earlier and self.chance(0.5) else self.new(shape, dtype)

    def any_dtype(self):
        return self.choice(self.floats if self.chance(0.8) else INTEGERS)

    def pick(self, ranks=range(6), floating=True):
        """Mostly a recent value, so that histories grow long."""
        fitting = [x for x in self.values if x.ndim in ranks and (x.is_float or not floating)]
        if fitting and self.chance(0.92):
            return self.choice(fitting[-3:] if self.chance(0.7) else fitting)
        shape = [self.choice([1, 2, 3, 3, 4, 5]) for _ in range(self.choice(ranks))]
        if len(shape) > 1 and self.chance(0.5):
            shape[:2] = self.choice([1, 2]), self.choice([6, 16, 17, 20])
        if len(shape) in (3, 4) and self.chance(0.15):  # room for whole tiles, and for Winograd
            shape[2:] = [self.choice([7, 8, 12]) for _ in shape[2:]]
        return self.new(shape, None if floating else self.any_dtype())

    def dim(self, x):
        return self.random.randrange(-x.ndim, x.ndim) if x.ndim else 0

    def format_for(self, rank):
        return BLOCKED_FORMATS.get(rank, "plain") if self.chance(0.65) else "plain"

    def to_opaque(self, x):
        format = self.format_for(x.ndim)
        return self.call(lambda t, x: x.to_opaque(format), x, kind="conversion")

    def to_blocked(self, x):
        """Through an identity convolution, which is how a strided tensor gets to be blocked."""
        if x.ndim not in BLOCKED_FORMATS or 0 in x.shape:
            return x

        def convolve(t, x):
            x = x.coalesce() if x.is_sparse else x  # or float() would round the terms of a sum
            identity = t.eye(x.shape[1]).reshape(x.shape[1], -1, *[1] * (x.ndim - 2))
            return getattr(t, f"conv{x.ndim - 2}d")(x.float(), identity).to(x.dtype)

        return self.call(convolve, x)

    # ---- Steps ----

    @contextlib.contextmanager
    def ours_running(self):
        """Only what the program itself runs counts as reached, not what checks it."""
        start = len(self.trace)
        yield
        self.events += self.trace[start:]

    def call(self, function, *operands, kind="op", model=None):
        """`function(lib, *tensors)`. Gives its first result, and keeps all for later steps.

        A "view" of an opaque or sparse tensor is a copy, and so is a "reshape" unless it is of a
        plain opaque one. A "conversion" is a copy to PyTorch. `model` stands in for `function`
        there.
        """
        self.listing.append(f"{spelled(function)} {kind}({', '.join(map(str, operands))})")
        source = operands[0].ours if operands else None
        shares = kind in ("view", "reshape") and source.layout is mt.strided
        shares |= kind == "reshape" and source.is_opaque and source.format == "plain"
        if kind == "conversion":
            model = model or (lambda t, x: x.clone())
        seed = self.random.randrange(1 << 30)
        tensors = [x.theirs for x in operands]
        expected = self.ask_pytorch(model or function, tensors, seed)
        mt.manual_seed(seed)
        with self.ours_running():
            found = tensors_of(mt, function(mt, *[x.ours for x in operands]))

        results = []
        for ours, theirs in zip(found, tensors_of(torch, expected), strict=True):
            if itself := next((x for x in operands if x.ours is ours), None):
                self.compare(ours, theirs, operands)
                results.append(itself)
                continue
            if kind != "conversion":
                self.check_layout(ours, operands)
            if shares and not ours.is_sparse:
                self.check_strides(ours, theirs)
            else:
                theirs = self.as_laid_out(theirs, ours, copy=kind != "op")
            results.append(self.keep(ours, theirs))
            self.listing.append(f"    -> {results[-1]}")
            self.compare(ours, theirs, operands)
            assert ours.requires_grad == theirs.requires_grad or not ours.numel(), "requires_grad"
            if self.is_tame(theirs):
                self.values.append(results[-1])
        if results[0] not in self.values:
            raise Refused
        return results[0]

    def write(self, function, target, *operands, model=None):
        """`function(lib, target, *tensors)` writes over the target, and so over its aliases."""
        self.listing.append(f"{spelled(function)} write({target}; {', '.join(map(str, operands))})")
        steps = zip(target.shape, target.theirs.stride(), strict=True)
        if any(size > 1 and not step for size, step in steps) or self.overlaps(target.theirs):
            raise Refused
        # Here an operand may overlap the target, and is read as it was before.
        memory = target.theirs.untyped_storage().data_ptr()
        theirs = [
            x.theirs.clone() if x.theirs.untyped_storage().data_ptr() == memory else x.theirs
            for x in operands
        ]
        seed, trial = self.random.randrange(1 << 30), target.theirs.detach().clone()
        self.ask_pytorch(model or function, [trial, *theirs], seed)
        if not self.is_tame(trial):
            raise Refused
        scale = largest(values(target.theirs))
        self.ask_pytorch(model or function, [target.theirs, *theirs], seed)
        layout, format = target.ours.layout, target.ours.format
        mt.manual_seed(seed)
        with self.ours_running():
            function(mt, target.ours, *[x.ours for x in operands])
        assert target.ours.layout is layout
        assert target.ours.format == format or layout is mt.strided
        self.compare(target.ours, target.theirs, operands, scale)
        self.check_all_values()
        return target

    def ask_pytorch(self, function, tensors, seed):
        torch.default_generator.manual_seed(seed)
        try:
            return function(torch, *tensors)
        except (RuntimeError, ValueError, IndexError, TypeError) as error:
            self.listing.append(f"    refused: {error!s:.80}")
            raise Refused from None

    @staticmethod
    def overlaps(tensor):
        size = tensor.untyped_storage().nbytes() // tensor.element_size()
        places = torch.arange(size).as_strided(
            tensor.shape, tensor.stride(), tensor.storage_offset()
        )
        return len(places.unique()) < tensor.numel()

    @staticmethod
    def is_tame(tensor):
        """Whether later steps may build on it."""
        small = np.abs(values(tensor).astype(float)) <= LARGEST_VALUE
        return tensor.numel() <= MOST_ELEMENTS and tensor.ndim <= 5 and small.all()

    # ---- Checks ----

    @staticmethod
    def as_laid_out(theirs, ours, copy):
        if copy or theirs._is_view():
            theirs = theirs.clone(memory_format=torch.contiguous_format)
        return (
            in_strides(theirs, ours.stride()) if ours.layout is mt.strided else theirs.contiguous()
        )

    @staticmethod
    def check_layout(result, operands):
        layouts = {x.ours.layout for x in operands}
        if not result.is_sparse:
            assert result.is_opaque == (mt.opaque in layouts), "layout"
        assert mt.sparse_coo in layouts or not result.is_sparse, "layout"

    @staticmethod
    def check_strides(ours, theirs):
        if ours.layout is mt.strided and ours.numel():
            steps = zip(ours.shape, ours.stride(), theirs.stride(), strict=True)
            assert all(a == b for size, a, b in steps if size > 1), f"strides {theirs.stride()}"

    def compare(self, ours, theirs, operands, scale=0):
        """Then PyTorch's tensor takes our values, unseen by its autograd."""
        assert (ours.shape, dtype_name(ours)) == (theirs.shape, dtype_name(theirs))
        check_padding(ours)
        found, expected = read(ours), values(theirs)
        if found.tobytes() == expected.tobytes():  # down to the signs of zeros
            return
        dtypes = [dtype_name(ours), *(x.dtype for x in operands)]
        tolerance = max(TOLERANCES.get(dtype, 0) for dtype in dtypes) * ours.is_floating_point()
        scale = max(scale, largest(expected, *(values(x.theirs) for x in operands)), 1)
        np.testing.assert_allclose(found, expected, 0, tolerance * scale)
        if 0 not in theirs.stride():
            theirs.data.copy_(torch.tensor(found))

    def check_all_values(self):
        """Every alias has changed with a write, and nothing else has."""
        for x in self.values:
            assert np.array_equal(read(x.ours), values(x.theirs)), f"{x} differs"

    @contextlib.contextmanager
    def running(self, trace):
        """PyTorch keeps copies for backward, so it has an answer wherever we give one."""
        self.trace = trace
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                torch.backends.mkldnn.flags(enabled=False),
                torch.backends.nnpack.flags(enabled=False),
                torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
                torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda saved: saved),
            ):
                yield
        except Exception as error:
            error.add_note("\n".join([f"Program {self.seed}:", *self.listing]))
            raise
