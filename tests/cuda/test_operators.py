"""Every entry of the table, from its samples, gives on the GPU what it gives on the CPU."""

import numpy as np
import pytest
from devices import check, make_operands, on_device, tensors_of
from table import formula_samples as formulas
from table import linalg_samples
from table.primitive_samples import IMAGE, SAMPLES

import minitorch

pytestmark = pytest.mark.usefixtures("cuda")

# The GPU has a stream of its own. test_random.py checks its distributions.
RANDOM = ("_dropout_mask", "uniform_", "bernoulli_", "_random_", "_poisson")
each_sample = pytest.mark.parametrize("names", [n for n in SAMPLES if not n.startswith(RANDOM)])
# How large these results are depends on the values.
MUST_WAIT = ("_nonzero", "_unique", "prod")
MUST_WAIT += ("_poisson _binomial _log_gamma_variates",)  # the host draws them


@each_sample
def test_float32_plain_transposed_and_channels_last(names):
    sample = SAMPLES[names]
    check(sample, IMAGE)
    if names not in ("_view", "as_strided"):
        check(lambda t, x: sample(t, x.transpose(0, 2)), (4, 5, 2, 6))
        check(lambda t, x: sample(t, x.contiguous(memory_format=t.channels_last)), IMAGE)


@each_sample
def test_float64_and_second_derivatives(names):
    check(SAMPLES[names], IMAGE, dtype="float64", twice=True)


@each_sample
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_floats(names, dtype):
    check(SAMPLES[names], IMAGE, dtype=dtype)


# Attention's result is contiguous on the GPU, and on the CPU has its heads side by side.
@pytest.mark.parametrize("names", [names for names in SAMPLES if "attention" not in names])
def test_results_have_the_cpus_strides(names):
    def strides(device):
        (x,) = make_operands(device, [IMAGE])
        x = x if names in ("_view", "_as_strided") else x.to(memory_format=minitorch.channels_last)
        results = tensors_of(SAMPLES[names](on_device(device), x))
        return [[s for s, n in zip(y.stride(), y.shape, strict=True) if n > 1] for y in results]

    assert strides("cuda") == strides("cpu")


@pytest.mark.parametrize("names", [names for names in SAMPLES if names not in MUST_WAIT])
def test_nothing_comes_back_to_the_host(traffic, names):
    (x,) = make_operands("cuda", [IMAGE])
    with minitorch.profiler.trace() as events:
        outputs = tensors_of(SAMPLES[names](on_device("cuda"), x))
        (sum(y.sum() for y in outputs) + x.sum()).backward()
    assert traffic["downloads"] == 0
    assert "recurrent" in names or {event.backend for event in events} == {"cuda"}


@pytest.mark.parametrize("name", formulas.FLOATING)
def test_formulas(name):
    function, grad = formulas.spelling(name), name not in formulas.CONSTANT
    check(function, *formulas.shapes(name, (5, 37)), grad=grad)
    check(function, *formulas.shapes(name, (3, 4, 5), (4, 1)), grad=grad)
    check(function, *formulas.shapes(name, ()), dtype="float64", grad=grad)
    check(function, *formulas.shapes(name, (0, 3), (3,)), grad=False)
    operands = formulas.inside_every_domain(name, (2, 3), (3,))
    check(lambda t, *xs: function(t, *(x.bfloat16() for x in xs)), *operands, grad=False)


@pytest.mark.parametrize("dtype", ["int64", "int16", "uint8", "bool"])
def test_integers(dtype):
    def sample(t, x):
        rows = t.tensor([1, 0, 1])
        summed = t.zeros_like(x).index_put_((rows,), x[:3], accumulate=True)
        reduced = x.sum(), x.sum(0), x.prod(1), x.cumsum(1), x.amax(1), x.max(0), x.any(1), x.all()
        arithmetic = x + x, x * 2, x / 2, x & x, x == 1, x.float(), x.flip(0), t.cat([x, x])
        return summed, reduced, arithmetic, x[rows], x.nonzero(), x.sort(), x.unique()

    check(sample, (4, 3), dtype=dtype)


def test_integer_products():
    check(lambda t, a, b: (a @ b, a[0] @ b), (2, 4, 3), (3, 5), dtype="int32")


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1, 1)])
def test_scalars_and_empty_tensors(shape):
    def sample(t, x):
        scans = x.cumsum(0), x.softmax(0), x.log_softmax(-1), x.sort(0), x.flip(0) if shape else x
        return scans, x.sum(), x.prod(), x.sum(0), x.clone(), x.reshape(-1), x.nonzero(), x.any()

    check(sample, shape)


@pytest.mark.parametrize("names", [n for n in linalg_samples.SAMPLES if n != "_eig _eigvals"])
def test_linalg(names):
    check(linalg_samples.SAMPLES[names], IMAGE, dtype="float64", twice=True)


def test_factorisations():
    def sample(t, a, b):
        square = a @ a.mT + t.eye(4)
        solved = t.linalg.solve(square, b), square.inverse(), t.linalg.cholesky(square)
        return solved, square.det(), square.slogdet(), t.linalg.svdvals(a)

    check(sample, (2, 4, 4), (2, 4, 3), dtype="float64")
    check(lambda t, a: t.matmul(*t.linalg.qr(a)), (5, 3), grad=False)
    with pytest.raises(minitorch.linalg.LinAlgError):
        minitorch.zeros(2, 2, device="cuda").inverse()


@pytest.mark.parametrize("shapes", [[(2, 3, 3), (3, 4)], [(3, 3), (2, 3, 4)], [(2, 3, 3), (3,)]])
def test_systems_broadcast(shapes):
    check(lambda t, a, b: t.linalg.solve(a, b), *shapes, dtype="float64")


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_unique_slices(dtype, dim):
    values = np.random.default_rng(0).choice([-100, 0, 100], (30, 2, 2)).astype(dtype)
    check(lambda t, x: x.unique(True, True, True, dim), values, grad=False)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64"])
@pytest.mark.parametrize("result", [minitorch.float16, minitorch.bfloat16])
def test_reductions_to_16_bits(dtype, result):
    def sample(t, x):
        return [reduce(0, dtype=result) for reduce in (x.sum, x.mean, x.prod, x.cumsum, x.cumprod)]

    check(sample, (4, 3), dtype=dtype, grad=False)


def test_both_gradients_of_one_launch_may_be_added_to_one_sum():
    def sample(t, x):
        y = x + 1
        return y * y + y / y + y.sin() + y * y

    check(sample, (5,))


def test_a_second_gradient_is_added_into_the_first():
    (x,) = make_operands("cuda", [(8,)])
    y = x * 2
    with minitorch.profiler.trace() as events:
        (y.sin() + y.cos()).sum().backward()
    assert "add" in {event.request for event in events}
    expected = 2 * (np.cos(y.tolist()) - np.sin(y.tolist()))
    np.testing.assert_allclose(x.grad.tolist(), expected, atol=1e-5)
