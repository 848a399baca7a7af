"""The generated kernels give the CPU backend's results, and touch nothing else."""

import copy
import itertools
import re
import types

import kernel_cases as cases
import numpy as np
import pytest
import shim
from kernel_cases import (
    FORMULAS,
    Buffer,
    Case,
    case,
    check_all,
    floats,
    kernels_for,
    kernels_of,
    numbers,
)

import minitorch as mt
from minitorch import codegen
from minitorch.kernels.cuda import elementwise, geometry

QUICK = {"float32", "int64", "int8", "uint8", "bool"}


def launches(kernels):
    return [re.search(r"Launch = (\w+)<Formula, (\w+), (\d+)", k.body).groups() for k in kernels]


@pytest.mark.parametrize(
    "dtype", [d if d in QUICK else pytest.param(d, marks=pytest.mark.slow) for d in cases.DTYPES]
)
def test_every_op(cupy, dtype):
    samples = cases.every_op(dtype)
    assert len(check_all(cupy, samples)) == len(samples) > 20


def test_a_few_ops_in_the_other_floats(cupy):
    names = ["_div", "floor_divide", "pow", "pow_backward", "_gelu", "_where", "lt", "maximum"]
    floating = ["float64", "float16", "bfloat16"]
    check_all(cupy, [cases.sample(name, dtype) for name in names for dtype in floating])


def test_every_request_takes_one_launch_or_none(cupy):
    samples = cases.every_request()
    assert len(check_all(cupy, samples)) == sum(any(case.outputs) for case in samples) == 18


def test_every_dtype_and_width(cupy):
    kernels = check_all(cupy, cases.every_dtype_and_width())
    found = zip([kernel.name for kernel in kernels], launches(kernels), strict=True)
    widths = [int(width) for name, (_, _, width) in found if name == "mul_uint8"]
    assert widths == [16, 8, 4, 2, 1]
    assert len(set(kernels)) == len(kernels) == 37


def test_heads_and_tails(cupy):
    sizes = [1, 2, 3, 5, 255, 256, 257, 258, 259, 260, 511, 2047, 2048, 2051, 4099]
    samples = [
        case("mul_backward", *[floats(n, at) for _ in range(3)], requests=["add"] * 2, offset=at)
        for n, at in itertools.product(sizes, range(4))
    ]
    assert set(launches(check_all(cupy, samples))) == {("Dense", "int32", "4")}


def test_an_empty_result_launches_nothing(cupy):
    assert check_all(cupy, [case("mul", floats((0, 3)), floats(3))]) == []


def test_only_what_the_wanted_gradients_read_is_loaded(cupy):
    sample = cases.sample("mul_backward", "float32", ["write", "skip"])
    (kernel,) = kernels_for(cupy, [sample])
    assert re.findall(r"> (\w+);", kernel.body.split("template")[0]) == ["out0", "in0", "in2"]


def test_broadcasting_and_strides(cupy):
    found = launches(check_all(cupy, cases.every_layout()))
    assert [(kind, width) for kind, _, width in found] == [layout[2] for layout in cases.LAYOUTS]


def test_outputs_with_strides_of_their_own(cupy):
    operands = [floats((8, 12)), floats((8, 1)), floats(12)]
    outputs = [
        (floats((12, 8), view=lambda a: a.T), True),
        (floats((8, 24), 1, lambda a: a[:, ::2]), False),
    ]
    check_all(cupy, [Case(FORMULAS["_div_backward"][0], operands, outputs)])


def test_64_bit_indices_give_the_same(cupy, monkeypatch, fresh_plans):
    monkeypatch.setattr(geometry, "LARGEST_INT32_INDEX", 0)
    found = launches(check_all(cupy, cases.every_layout()))
    assert {index for _, index, _ in found} == {"int64"}


def on_host(array):
    """What a kernel needs of a device array, over memory of our choosing."""
    fields = {name: getattr(array, name) for name in ("dtype", "shape", "strides", "size")}
    return types.SimpleNamespace(data=types.SimpleNamespace(ptr=array.ctypes.data), **fields)


def test_offsets_beyond_32_bits(monkeypatch):
    shim.install(monkeypatch)
    memory = np.zeros(2**31 + 16, np.uint8)  # only two pages of it are ever touched
    rows = np.ndarray((2, 16), np.uint8, memory, strides=(2**31, 1))
    values = np.arange(32, dtype=np.uint8).reshape(2, 16)
    elementwise.copy(on_host(rows), on_host(values))
    np.testing.assert_array_equal(rows, values)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (lambda a: a, lambda a: a),
        (lambda a: a[1:], lambda a: a[:-1]),
        (lambda a: a[:-1], lambda a: a[1:]),
        (lambda a: a, lambda a: a.T),
        (lambda a: a, lambda a: a[0]),
    ],
)
def test_an_output_may_overlap_its_inputs(cupy, written, read):
    target = floats((40, 40), view=written)
    other = copy.copy(target)
    other.view = read
    check_all(cupy, [Case(FORMULAS["mul"][0], [target, other], [(target, False)])])


def test_numbers_and_mixed_dtypes_promote_as_on_the_cpu(cupy):
    def tensor(dtype, shape=300):
        return Buffer(numbers(shape, dtype, special=True))

    tenths = np.arange(300) / 10
    check_all(
        cupy,
        [
            case("add", tensor("int8"), tensor("uint8"), 3),
            case("add", tensor("uint8"), -1, 1),
            case("add", tensor("int64"), 2**62 + 1, 1),
            case("add", tensor("bool"), True, True),
            case("mul", tensor("int32"), 0.5),
            case("mul", tensor("float64"), 0.1),
            case("mul", tensor("float16"), tensor("bfloat16")),
            case("mul", tensor("float16"), 1e-6),  # which float16 itself holds badly
            case("mul", tensor("float16"), floats((), dtype="float64")),
            case("_div", 1, tensor("int16")),
            case("sqrt", tensor("bool")),
            case("square", tensor("bool")),
            case("pow", 2, floats(300)),
            case("_masked_fill", floats(300), tensor("bool"), -np.inf),
            case("eq", Buffer(tenths.astype(np.float16)), 0.1),  # the number rounds first
            case("eq", Buffer(tenths.astype(mt.bfloat16.numpy)), Buffer(np.array(0.3))),
            case("lt", tensor("int64"), floats(300)),
        ],
    )


def test_a_numbers_value_makes_no_new_kernel(cupy):
    exponents = [2, 3, 0, -1, -2, 0.5, -0.5, 10, 11, 2.5, np.inf, np.nan]
    bases = Buffer(numbers(300, "float32", special=True))
    assert len(set(check_all(cupy, [case("pow", bases, e) for e in exponents]))) == 1


@np.errstate(all="ignore")
def test_every_cast_is_exact(cupy):
    pairs = []
    for source, target in itertools.product(cases.DTYPES.values(), repeat=2):
        # A float that an integer cannot hold has no defined result.
        special = target.is_floating_point or target is mt.bool or not source.is_floating_point
        values = numbers(40, source.name, special=special)
        values = values if special or target.is_signed else np.abs(values)
        on_device = cupy.asarray(values.view(np.uint8)).view(values.dtype)
        pairs.append((cupy.empty(40, target.numpy), on_device, mt.from_numpy(values).to(target)))
    cases.prepare(kernels_of(lambda: [elementwise.copy(*pair[:2]) for pair in pairs]))
    for result, source, expected in pairs:
        elementwise.copy(result, source)
        got = mt.from_numpy(result.view(np.uint8).get().view(result.dtype))
        mt.testing.assert_close(got, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [mt.float16, mt.bfloat16])
@np.errstate(all="ignore")
def test_16_bit_floats_round_to_the_nearest_even(cupy, dtype):
    every = np.arange(2**16, dtype=np.uint16).view(dtype.numpy).astype(np.float32)
    ties = (every[:-1] / 2 + every[1:] / 2).view(np.uint32)
    nans = np.uint32([0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF])
    values = np.concatenate([every.view(np.uint32), ties - 1, ties, ties + 1, nans]).view(
        np.float32
    )
    narrow, wide = cupy.empty(values.shape, dtype.numpy), cupy.empty(values.shape, np.float32)
    elementwise.copy(narrow, cupy.asarray(values))
    elementwise.copy(wide, narrow)
    np.testing.assert_array_equal(wide.get(), values.astype(dtype.numpy).astype(np.float32))


@pytest.mark.parametrize("name", cases.DIVISIONS)
def test_integer_division_by_zero_raises(cupy, name):
    x = mt.tensor([4, 5], device="cuda")
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        getattr(x, f"{name}_")(0)
    assert x.tolist() == [4, 5]
    result = getattr(x, name)(x - 4)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        result.tolist()


OWN_TABLE = """
- func: bump(Tensor self, Tensor double, *, float width=1.0) -> Tensor
  elementwise: exp(-(self - double) ** 2 / width) * 2 ** 0.5 if -1 < self <= pi else 1 / 3
  derivatives: {self: grad * result * (double - self), double: 0}

- func: mixed(Tensor self, Tensor other) -> Tensor
  elementwise: (self > 300 or not other) + where(other, self // 3, 2.5) + sqrt(abs(self) * 1.0) - 1

- func: chosen(Tensor self) -> Tensor
  elementwise: (self > 0) * 1000 // 100 + (self or 5) * where(1 and self < 0, 2, 3) + abs(-2)

- func: flipped(Tensor self) -> Tensor
  elementwise: ~self ^ 5 | 1 & self
"""


def test_a_users_table_needs_nothing_more(cupy, tmp_path):
    (table := tmp_path / "own.yaml").write_text(OWN_TABLE, encoding="utf-8")
    module = types.ModuleType("own")
    exec(codegen.user_module(table), vars(module))
    own = cases.formulas_of(types.SimpleNamespace(**module.bump.__wrapped__.__globals__), table)
    uses = [("bump", "float32"), ("bump_backward", "float64"), ("mixed", "float32")]
    uses += [("mixed", "int8"), ("flipped", "int16"), ("flipped", "uint8")]
    uses += [("chosen", "float32"), ("chosen", "int8")]
    check_all(cupy, [cases.sample(*use, special=False, formulas=own) for use in uses])
    with pytest.raises(TypeError, match="applies ~ to float32"):
        module.flipped(mt.ones(2, device="cuda"))


def test_the_shim_faults_on_a_misaligned_vector(monkeypatch, fresh_plans):
    shim.install(monkeypatch)
    monkeypatch.setattr(geometry, "dense_width", lambda arrays: (4, 0))
    memory = np.zeros(1025, np.float32)
    with pytest.raises(RuntimeError, match="misaligned address"):
        elementwise.copy(on_host(memory[1:]), 1)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a, b: a + b, []),
        (lambda a, b: a - b.detach(), []),
        (lambda a, b: a - b, [("add_backward", "skip,write")]),
        (
            lambda a, b: (a - b, a * b),
            [("mul_backward", "write,write"), ("add_backward", "add,add")],
        ),
        (lambda a, b: (a + b, b.exp()), [("exp_backward", "write"), ("add_backward", "skip,add")]),
        (
            lambda a, b: (a / b, a**b),
            [("pow_backward", "write,write"), ("div_backward", "add,add")],
        ),
        (lambda a, b: a.detach() * b, [("mul_backward", "skip,write")]),
    ],
)
def test_a_binary_ops_backward_is_one_launch_or_none(cupy, function, expected):
    def backward_on(device):
        leaves = [mt.linspace(1, end, 300).to(device).requires_grad_() for end in (2, 3)]
        outputs = function(*leaves)
        outputs = outputs if isinstance(outputs, tuple) else [outputs]
        seeds = [mt.linspace(-1, 1, 300).to(device) for _ in outputs]
        return lambda: mt.autograd.grad(outputs, leaves, seeds, True, allow_unused=True)

    backward = backward_on("cuda")
    with mt.profiler.trace() as events:
        gradients = backward()
    assert [(event.op, event.request) for event in events] == expected
    assert [k.name for k in kernels_of(backward)] == [f"{op}_float32" for op, _ in expected]
    for ours, theirs in zip(gradients, backward_on("cpu")(), strict=True):
        assert ours is theirs is None or mt.allclose(ours.cpu(), theirs, atol=1e-5)
