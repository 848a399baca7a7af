"""Launches of elementwise kernels on guarded buffers, with the CPU backend as their oracle."""

import functools
from dataclasses import dataclass
from unittest import mock

import numpy as np
import shim

import minitorch as mt
from minitorch import codegen
from minitorch.core import dtypes, keys
from minitorch.core.nested import as_tuple
from minitorch.core.requests import WRITE
from minitorch.kernels.cuda import elementwise, launching
from minitorch.kernels.elementwise import Formula
from minitorch.ops.derivatives import pointwise
from minitorch.ops.generated import functions
from minitorch.planning.op import Op

# Of each value. 16-bit results may land on the neighbouring float.
TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2**-10, "bfloat16": 2**-7}
SPECIAL = [0, -0.0, 1, -1, 0.5, -0.5, 2, -2.5, 3, 1e-30, 80, -100, np.inf, -np.inf, np.nan]
DIVISIONS = ("floor_divide", "remainder", "fmod")
GUARD = 64  # elements on each side
# More than a warp's vectors of the smallest dtype, and a tail.
SIZE = 1091
DTYPES = {name: d for name, d in dtypes.BY_NAME.items() if not d.key & keys.NUMPY_ONLY}


def formulas_of(module, table):
    """Each formula of a generated module by name, with the schema's type of each operand."""
    found = {}
    for op in codegen.load(table):
        types = {value.name: value.type for value in op.entry.schema.arguments}
        if op.entry.elementwise:
            found[op.function] = getattr(module, op.constant).formula, list(types.values())
        if op.backward.is_fused:
            formula = getattr(module, f"{op.constant}_BACKWARD").formula
            operands = [types.get(name, "Tensor") for name in op.backward.operands]
            found[f"{op.function}_backward"] = formula, operands
    return found


FORMULAS = formulas_of(functions, codegen.BUILT_IN_TABLE)
FORMULAS["add_backward"] = pointwise._ADD_BACKWARD.formula, ["Tensor", "Scalar"]


def numbers(shape, dtype, seed=0, special=False):
    """Never an integer 0, unless `special`. Floats lie on both sides of the formulas' corners."""
    rng, dtype = np.random.default_rng(seed), dtypes.BY_NAME[dtype]
    if dtype.is_floating_point:
        values, rare = rng.normal(0, 2, shape), SPECIAL
    elif dtype is mt.bool:
        values, rare = rng.integers(0, 2, shape), [0, 1]
    else:
        values = rng.integers(1, 12, shape) * rng.choice([-1, 1], shape)
        rare = [0, 1, -1, mt.iinfo(dtype).min, mt.iinfo(dtype).max]
    if special:
        values = np.where(rng.random(shape) < 0.5, rng.choice(rare, shape), values)
    return np.asarray(values).astype(dtype.numpy)


def whole(array):
    return array


class Buffer:
    """Values that start `offset` elements past an aligned address, seen through `view`."""

    def __init__(self, values, offset=0, view=whole):
        self.memory = np.full(GUARD + offset + values.size + GUARD, 77).astype(values.dtype)
        self.place = slice(GUARD + offset, -GUARD)
        self.memory[self.place] = values.ravel()
        self.shape, self.view = values.shape, view

    def within(self, memory):
        return self.view(memory[self.place].reshape(self.shape))

    def tensor(self):
        return mt.from_numpy(self.within(self.memory).copy())


@functools.cache
def op_of(formula):
    return Op(formula.name, "", formula=formula)


@dataclass
class Case:
    """Operands are Buffers or numbers. An output is a Buffer and whether to add to it, or None."""

    formula: Formula
    operands: list
    outputs: list

    @classmethod
    def of(cls, formula, operands, requests=None, offset=0):
        """With outputs of the right shape and dtype."""
        case = cls(formula, operands, [])
        results = case.on_cpu()
        for kind, result in zip(requests or ["write"] * len(results), results, strict=True):
            before = Buffer(numbers(result.shape, result.dtype.name, seed=9), offset)
            case.outputs.append(None if kind == "skip" else (before, kind == "add"))
        return case

    def args(self):
        return tuple(x.tensor() if isinstance(x, Buffer) else x for x in self.operands)

    def on_cpu(self):
        results = op_of(self.formula).compute(*self.args(), (WRITE,) * len(self.formula.functions))
        return [x.numpy() for x in as_tuple(results)]

    def launch(self, cupy):
        """Each buffer's memory afterwards, guard zones and all."""
        buffers = [x for x in self.operands if isinstance(x, Buffer)]
        buffers += [output[0] for output in self.outputs if output]
        memories = {id(x.memory): x.memory for x in buffers}
        device = {key: cupy.asarray(memory.view(np.uint8)) for key, memory in memories.items()}

        def array(buffer):
            return buffer.within(device[id(buffer.memory)].view(buffer.memory.dtype))

        operands = [array(x) if isinstance(x, Buffer) else x for x in self.operands]
        outputs = [output and (array(output[0]), output[1]) for output in self.outputs]
        elementwise.map(
            self.formula, operands, outputs, self.formula.typing.dtypes(self.args())[0].numpy
        )
        return [(memory, device[key].get().view(memory.dtype)) for key, memory in memories.items()]

    @np.errstate(all="ignore")
    def check(self, cupy):
        """The outputs hold the CPU's results, and no other byte has changed."""
        outputs = [(*o, x) for o, x in zip(self.outputs, self.on_cpu(), strict=True) if o]
        for before, after in self.launch(cupy):
            for buffer, adds, result in outputs:
                if buffer.memory is before:
                    addend = buffer.within(before) if adds else None
                    assert_close(buffer.within(after), result, addend, self.formula.name)
                    buffer.within(after)[...] = buffer.within(before)
            assert after.tobytes() == before.tobytes(), f"{self.formula.name} wrote elsewhere"


def assert_close(got, result, addend, name):
    what = f"{name} in {got.dtype}"
    if got.dtype.name not in TOLERANCES:
        np.testing.assert_array_equal(got, result if addend is None else result + addend, what)
        return
    tolerance, result = TOLERANCES[got.dtype.name], result.astype(np.float64)
    # Formulas cancel terms of about 1, each rounded in the dtype that they compute in.
    floor = min(tolerance, TOLERANCES["float32"])
    if addend is not None:  # the CPU's result is rounded already, and the kernel's only once added
        floor, result = tolerance * np.abs(result).max(), result + addend.astype(np.float64)
    np.testing.assert_allclose(got.astype(np.float64), result, tolerance, floor, err_msg=what)


def kernels_of(action):
    """The kernels that `action` launches. None of them runs."""
    kernels = []
    with mock.patch.object(launching, "load", lambda k: lambda *_: kernels.append(k)):
        action()
    return kernels


def kernels_for(cupy, cases):
    return kernels_of(lambda: [case.launch(cupy) for case in cases])


def prepare(kernels):
    if launching.load is shim.load:  # and not a GPU's
        shim.prepare(kernels)


def check_all(cupy, cases):
    """Returns the kernels that ran."""
    kernels = kernels_for(cupy, cases)
    prepare(kernels)
    for case in cases:
        case.check(cupy)
    return kernels


def takes(formula, dtype):
    """Whether the op computes in this dtype, or would only convert from it."""
    kind = dtypes.BY_NAME[dtype]
    if kind.is_floating_point:
        return formula.typing.accepts != "integral"
    if formula.is_backward or formula.typing.result == "float" or formula.typing.accepts == "float":
        return False
    return kind is not mt.bool or (formula.typing.accepts != "numeric" and formula.name != "sub")


def sample(name, dtype, requests=None, offsets=(1, 1), special=True, formulas=FORMULAS):
    """`offsets` are the first operand's, and that of every other array."""
    formula, types = formulas[name]
    operands = []
    for position, type in enumerate(types):
        if type in ("Tensor", "Mask"):
            divides = position and "float" not in dtype and formula.name in DIVISIONS
            values = numbers(SIZE, "bool" if type == "Mask" else dtype, position, special)
            if divides:
                values[values == 0] = 1
            operands.append(Buffer(values, offsets[bool(position)]))
        else:
            operands.append(position + (0.25 if "float" in dtype and type != "int" else 1))
    return Case.of(formula, operands, requests, offsets[1])


def every_op(dtype):
    return [sample(name, dtype) for name, (op, _) in FORMULAS.items() if takes(op, dtype)]


def every_request():
    kinds = ["skip", "write", "add"]
    cases = [sample("add", "float32", [kind], special=False) for kind in kinds]
    for name, dtype in [("mul_backward", "float32"), ("add_backward", "bfloat16")]:
        cases += [sample(name, dtype, [a, b], special=False) for a in kinds for b in kinds]
    return cases


def every_dtype_and_width():
    """An offset between two arrays is the widest vector that both allow."""
    cases = []
    for name, dtype in DTYPES.items():
        for width in (16, 8, 4, 2, 1):
            if width * dtype.itemsize <= 16:
                offsets = (3, 3 + width)
                cases.append(sample("mul", name, ["add"], offsets, special=False))
    return cases


def case(name, *operands, **options):
    return Case.of(FORMULAS[name][0], list(operands), **options)


def floats(shape, offset=0, view=whole, dtype="float32"):
    return Buffer(numbers(shape, dtype, seed=offset + int(np.prod(shape))), offset, view)


# Two operands, each a shape and a view of it, with the kernel and the width that they should get.
LAYOUTS = [
    (((2, 3, 40, 8), whole), ((3, 1, 1), whole), ("Strided", "4")),
    (((70, 12), whole), ((12,), whole), ("Strided", "4")),
    (((70, 6), whole), ((70, 1), whole), ("Strided", "2")),
    (((70, 1), whole), ((1, 7), whole), ("Strided", "1")),
    (((9, 32), lambda a: a.T), ((32, 9), whole), ("Strided", "1")),
    (((9, 32), lambda a: a[:, 4:20]), ((9, 16), whole), ("Strided", "4")),
    (((9, 32), lambda a: a[:, 1:17]), ((9, 16), whole), ("Strided", "1")),
    (((600,), lambda a: a[::2]), ((300,), lambda a: a[::-1]), ("Strided", "1")),
    (((2, 3, 2, 3, 2), whole), ((2, 1, 2, 1, 2), whole), ("Strided", "2")),
    (((30, 41), whole), ((), whole), ("Dense", "4")),
    (((), whole), ((), whole), ("Dense", "4")),
]


def every_layout():
    return [
        case("mul", *[floats(shape, view=view) for shape, view in operands], requests=["add"])
        for *operands, _ in LAYOUTS
    ]
