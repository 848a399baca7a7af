"""Seeds, and new random tensors."""

import contextlib
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from minitorch.core import dtypes
from minitorch.core.generator import Generator, default_generator, gpu_generator
from minitorch.core.layouts import contiguous_format
from minitorch.core.tensor import Tensor
from minitorch.ops import arguments
from minitorch.ops.creation import Options, empty_like, like, sizes_of
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.ops.precision import widened_float
from minitorch.ops.sorting import searchsorted

__all__ = [
    "Generator", "bernoulli", "default_generator", "get_rng_state", "initial_seed", "manual_seed",
    "multinomial", "normal", "rand", "rand_like", "randint", "randint_like", "randn", "randn_like",
    "randperm", "seed", "set_rng_state",
]  # fmt: skip


def manual_seed(seed: int) -> Generator:
    """Restart the default random streams. On the CPU, the same seed gives PyTorch's numbers."""
    gpu_generator.manual_seed(int(seed))
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Restart the default random streams from an unpredictable seed, and return that."""
    return gpu_generator.manual_seed(default_generator.seed()).initial_seed()


def initial_seed() -> int:
    """The seed that the default random stream started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The position in the default random stream."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Go back to a position that `get_rng_state` gave."""
    default_generator.set_state(new_state)


@contextlib.contextmanager
def fork_rng(
    devices: Any = None, enabled: bool = True, device_type: str = "cuda"
) -> Iterator[None]:
    """Put the default random streams, the CPU's and the GPU's, back afterwards."""
    state, gpu_state = get_rng_state(), gpu_generator.get_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(state)
            gpu_generator.set_state(gpu_state)


@declare("function")
def rand(
    *sizes: Any, size: Any = None, generator: Generator | None = None, **options: Any
) -> Tensor:
    """Numbers drawn evenly from [0, 1)."""
    new = Options("rand", **options)
    return new.finish(new.empty(*sizes_of("rand", sizes, size)).uniform_(generator=generator))


@declare("function")
def randn(
    *sizes: Any, size: Any = None, generator: Generator | None = None, **options: Any
) -> Tensor:
    """Numbers drawn from the standard normal distribution."""
    new = Options("randn", **options)
    return new.finish(new.empty(*sizes_of("randn", sizes, size)).normal_(generator=generator))


@declare("function")
def rand_like(input: Tensor, *, generator: Generator | None = None, **options: Any) -> Tensor:
    """`rand`, in the shape and dtype of `input`."""
    new = like("rand_like", input, options)
    return new.finish(new.empty_like(input).uniform_(generator=generator))


@declare("function")
def randn_like(input: Tensor, *, generator: Generator | None = None, **options: Any) -> Tensor:
    """`randn`, in the shape and dtype of `input`."""
    new = like("randn_like", input, options)
    return new.finish(new.empty_like(input).normal_(generator=generator))


def _whole_range(dtype: dtypes.dtype) -> tuple[int, int]:
    """The lowest and highest whole numbers between which `dtype` holds them all."""
    if dtype.is_floating_point:
        largest = int(2 / dtypes.finfo(dtype).eps)
        return -largest, largest
    return (0, 1) if dtype is dtypes.bool_ else (dtypes.iinfo(dtype).min, dtypes.iinfo(dtype).max)


def _narrowed(low: int, high: int, dtype: dtypes.dtype) -> tuple[int, int]:
    """Bounds whose draws stay in [low, high) when the floating-point `dtype` rounds them."""
    digits = _whole_range(dtype)[1].bit_length() - 1

    def rounded(number: int) -> tuple[int, int]:
        step = 1 << max(number.bit_length() - digits, 0)
        return round(Fraction(number, step)) * step, step

    (first, first_step), (last, last_step) = rounded(low), rounded(high - 1)
    return low if first >= low else first + first_step, high if last < high else last - last_step


@declare("method")
def random_(
    self: Tensor, *bounds: Any, to: int | None = None, generator: Generator | None = None
) -> Tensor:
    """Fill with whole numbers from [from, to), from [0, to), or from 0 to the dtype's largest."""
    lowest, highest = _whole_range(self.dtype)
    bounds = bounds if to is None else (*bounds, to)
    low, high = bounds if len(bounds) == 2 else (0, *(bounds or [None]))
    low, high = arguments.integers(
        "random_", "from and to", (low, highest + 1 if high is None else high)
    )
    start, stop = low, high
    if self.dtype.is_floating_point:
        start, stop = _narrowed(low, high, self.dtype)
        lowest, highest = int(dtypes.finfo(self.dtype).min), int(dtypes.finfo(self.dtype).max)
    if not lowest <= start < stop <= highest + 1:
        raise RuntimeError(f"random_: [{low}, {high}) must be a range of values of {self.dtype}")
    return table._random_(self, start, stop, generator)


def _bounds(op: str, args: tuple[Any, ...], low: Any, high: Any) -> tuple[Any, Any]:
    given = [*[low] * (low is not None), *args, *[high] * (high is not None)]
    if len(given) not in (1, 2):
        raise TypeError(f"{op}() takes `high`, or `low` and `high`, but got {given}")
    return (0, given[0]) if len(given) == 1 else (given[0], given[1])


@declare("function")
def randint(
    *args: Any,
    low: Any = None,
    high: Any = None,
    size: Any = None,
    generator: Generator | None = None,
    **options: Any,
) -> Tensor:
    """`randint(low=0, high, size)`: whole numbers drawn evenly from [low, high)."""
    if size is None and args:
        args, size = args[:-1], args[-1]
    if not isinstance(size, list | tuple):
        raise arguments.wrong_type("randint", "size", size, "a tuple of ints")
    new = Options("randint", dtypes.int64, **options)
    return new.finish(
        random_(new.empty(size), *_bounds("randint", args, low, high), generator=generator)
    )


@declare("function")
def randint_like(
    input: Tensor,
    *args: Any,
    low: Any = None,
    high: Any = None,
    generator: Generator | None = None,
    **options: Any,
) -> Tensor:
    """`randint`, in the shape and dtype of `input`."""
    new = like("randint_like", input, options)
    bounds = _bounds("randint_like", args, low, high)
    return new.finish(random_(new.empty_like(input), *bounds, generator=generator))


@declare("function")
def randperm(n: int, *, generator: Generator | None = None, **options: Any) -> Tensor:
    """The numbers from 0 to n - 1 in a random order."""
    new = Options("randperm", dtypes.int64, **options)
    (count,) = arguments.size("randperm", (n,))
    if count - 1 > _whole_range(new.dtype)[1]:
        raise RuntimeError(f"randperm: {new.dtype} cannot hold every number below {count}")
    return new.finish(table._randperm(count, generator, new.device).to(new.dtype))


@declare("function")
def normal(
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Any,
) -> Tensor:
    """Normal numbers: one for each element of `mean` and `std`, or for two numbers, `size`."""
    new = Options("normal", **options)
    if not isinstance(mean, Tensor) and not isinstance(std, Tensor):
        result = new.empty(*sizes_of("normal", (), size))
        return new.finish(result.normal_(mean, std, generator=generator))
    # Drawing over this sum keeps both in the graph, where their gradient is zero.
    result = table.add(mean, std).contiguous()
    if isinstance(mean, Tensor) and mean.is_floating_point():
        result = result.to(mean.dtype)
    new.device = result.device
    if isinstance(std, Tensor):
        if not std.is_meta and not (std >= 0).all():
            raise RuntimeError(f"normal: std must not be negative, but holds {std.min().item()}")
        result.normal_(generator=generator).mul_(std.detach())
    else:
        result.normal_(0, std, generator=generator)
    return new.finish(result.add_(mean.detach() if isinstance(mean, Tensor) else mean))


@declare("function, method, out")
def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None
) -> Tensor:
    """1 with each element's probability, or with `p`, and 0 otherwise."""
    result = input.clone(memory_format=contiguous_format)
    return result.bernoulli_(input if p is None else p, generator=generator)


@declare("function, method, out")
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """For each row of weights, `num_samples` positions drawn in proportion to them."""
    if input.ndim not in (1, 2) or num_samples < 1:
        raise RuntimeError(
            f"multinomial needs a vector or a matrix of weights and 1 or more samples, but got "
            f"shape {list(input._shape)} and {num_samples} samples"
        )
    if num_samples > input._shape[-1] and not replacement:
        raise RuntimeError(
            f"multinomial: cannot draw {num_samples} of {input._shape[-1]} without replacement"
        )
    wide = widened_float("multinomial", input.detach())
    totals = wide.sum(-1, dtype=dtypes.float64)
    table._require_within(wide, 0.0, math.inf, "multinomial")
    table._require_within(totals.log(), -1e3, 1e3, "multinomial")  # neither 0 nor inf
    if replacement and num_samples > 1:
        draws = input.new_empty(*input._shape[:-1], num_samples, dtype=dtypes.float64)
        draws.uniform_(generator=generator)
        sums = wide.cumsum(-1, dtype=dtypes.float64)
        return searchsorted(sums / sums[..., -1:], draws, right=True)
    # Each position waits an exponential time, at its weight's rate. The first to arrive win.
    waits = empty_like(wide, dtype=dtypes.float64).exponential_(generator=generator)
    speeds = (wide / waits).masked_fill_(wide == 0, -1)
    return speeds.argmax(-1, keepdim=True) if num_samples == 1 else speeds.topk(num_samples).indices
