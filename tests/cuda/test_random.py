"""Random numbers on the GPU, from the kernel's own source."""

import copy
import math

import numpy as np
import pytest
from devices import values

import minitorch
from minitorch.core import gpu
from minitorch.kernels.cuda import compiler, launching, random
from minitorch.nn import functional as F
from minitorch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.usefixtures("cupy")

COUNT = 40_000


@pytest.fixture(autouse=True)
def seeded():
    minitorch.manual_seed(0)


def empty(dtype=minitorch.float32):
    return minitorch.empty(COUNT, dtype=dtype, device="cuda")


def test_philox_gives_its_authors_known_answer():
    """For a counter and a key of zeros, the words are 6627e8d5 e169c58d bc57ac4c 9b00dbd8."""
    bits = random.draw((1,), random.BITS, minitorch.Generator("cuda").manual_seed(0))
    assert gpu.download(bits).tolist() == [0xE169C58D_6627E8D5]


def test_nvrtc_compiles_the_kernels():
    pytest.importorskip("cuda.bindings.nvrtc")
    kernels = [random.kernel(dtype) for dtype in (random.FLOAT32, random.FLOAT64, random.BITS)]
    assert compiler.compile(launching.program(kernels), "sm_90").startswith(b"\x7fELF")


@pytest.mark.parametrize("dtype", [minitorch.float32, minitorch.float64])
@pytest.mark.parametrize(
    ("fill", "cumulative"),
    [
        (lambda x: x.uniform_(-1, 3), lambda x: (x + 1) / 4),
        (lambda x: x.normal_(1, 2), np.vectorize(lambda x: math.erfc((1 - x) / 8**0.5) / 2)),
        (lambda x: x.exponential_(3), lambda x: -np.expm1(-3 * x)),
        (lambda x: x.cauchy_(), lambda x: np.arctan(x) / np.pi + 0.5),
        (lambda x: minitorch._standard_gamma(x.fill_(2)), lambda x: 1 - (1 + x) * np.exp(-x)),
    ],
)
def test_distributions(fill, cumulative, dtype):
    drawn = values(fill(empty(dtype)))
    distance = np.abs(cumulative(np.sort(drawn)) - np.arange(COUNT) / COUNT).max()
    assert distance < 1.95 / COUNT**0.5  # Kolmogorov and Smirnov's bound at 0.001
    for other in (np.roll(drawn, 1), values(fill(empty(dtype)))):
        assert abs(np.corrcoef(drawn, other)[0, 1]) < 4 / COUNT**0.5


def test_the_host_draws_counts_from_the_gpus_seed():
    rates, host_state = minitorch.full((COUNT,), 20.0, device="cuda"), minitorch.get_rng_state()
    first, second = (
        minitorch.poisson(rates, minitorch.Generator("cuda").manual_seed(1)) for _ in range(2)
    )
    assert first.is_cuda and first.tolist() == second.tolist()
    assert values(minitorch.binomial(first, rates / 80)).mean() == pytest.approx(5, abs=0.1)
    assert minitorch.equal(host_state, minitorch.get_rng_state())


def test_rounding_never_reaches_the_upper_bound():
    drawn = values(empty(minitorch.bfloat16).uniform_(1, 2))
    assert (drawn.min(), drawn.max()) == (1, 2 - 2**-7)


def test_whole_numbers_and_chances():
    counts = np.bincount(values(minitorch.randint(-2, 3, (COUNT,), device="cuda")) + 2)
    np.testing.assert_allclose(counts / COUNT, [0.2] * 5, atol=0.01)
    order = minitorch.randperm(100, device="cuda").tolist()
    assert order != sorted(order) == list(range(100))
    assert values(empty(minitorch.bool).bernoulli_(0.3)).mean() == pytest.approx(0.3, abs=0.01)
    chances = minitorch.tensor([0, 0.25, 0.75], device="cuda")
    drawn = values(chances.expand(COUNT, 3).bernoulli()).mean(0)
    np.testing.assert_allclose(drawn, [0, 0.25, 0.75], atol=0.01)
    picks = values(chances.multinomial(COUNT, replacement=True))
    np.testing.assert_allclose(np.bincount(picks) / COUNT, [0, 0.25, 0.75], atol=0.01)
    assert sorted(chances.multinomial(2).tolist()) == [1, 2]


def test_dropout():
    x = empty().fill_(3).requires_grad_()
    y = F.dropout(x, 0.25)
    y.sum().backward()
    assert set(y.tolist()) == {0, 4} and values(y).mean() == pytest.approx(3, abs=0.04)
    np.testing.assert_allclose(values(x.grad) * 3, values(y), rtol=1e-6)


def test_seeds_and_states_repeat_the_stream_and_leave_the_cpus_alone():
    def draw(**options):
        return minitorch.rand(5, device="cuda", **options).tolist()

    on_cpu = minitorch.get_rng_state().tolist()
    first, state, second = draw(), minitorch.cuda.get_rng_state(), draw()
    assert first != second and minitorch.get_rng_state().tolist() == on_cpu
    minitorch.cuda.set_rng_state(state)
    with minitorch.random.fork_rng():
        assert draw() == second
    assert draw() == second
    minitorch.cuda.manual_seed(0)
    own = minitorch.Generator("cuda").manual_seed(0)
    assert draw() == draw(generator=own) == first and draw(generator=copy.deepcopy(own)) == second


def test_a_generator_must_be_on_the_tensors_device():
    with pytest.raises(RuntimeError, match="cuda:0 needs a cuda generator, but got one for cpu"):
        empty().uniform_(generator=minitorch.Generator())
    with pytest.raises(RuntimeError, match="needs a cpu generator, but got one for cuda"):
        minitorch.rand(2, generator=minitorch.Generator("cuda"))


def test_checkpointing_draws_the_same_mask_again():
    x = empty().fill_(1).requires_grad_()
    y = checkpoint(F.dropout, x, use_reentrant=False)
    y.sum().backward()
    assert x.grad.tolist() == y.tolist()
