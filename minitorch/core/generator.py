"""The state of a random stream: PyTorch's 32-bit Mersenne Twister, or a counter for the GPU."""

import operator
import os
import threading
from typing import Any

import numpy as np

from minitorch import _native
from minitorch.core import devices
from minitorch.core.constant import Constant
from minitorch.core.gpu_storage import host_values
from minitorch.core.tensor import Tensor, from_array

DEFAULT_SEED = 67280421310721
WORDS = 624

# PyTorch's state as bytes, so that one saved by either library restores in the other.
_STATE = np.dtype(
    {
        "names": ["seed", "left", "seeded", "next", "words", "normal", "has_normal"],
        "formats": ["<u8", "<i4", "<i4", "<u8", ("<u8", WORDS), "<f8", "<i4"],
        "offsets": [0, 8, 12, 16, 24, 5024, 5040],
        "itemsize": 5056,
    }
)


def _checked_seed(seed: int) -> int:
    if not -(2**63) <= operator.index(seed) < 2**64:
        raise ValueError(f"manual_seed: the seed must fit in 64 bits, got {seed}")
    return operator.index(seed) % 2**64


def _checked_bytes(state: Tensor, count: int) -> np.ndarray:
    if not isinstance(state, Tensor) or state.dtype.numpy != np.uint8:
        raise TypeError("set_state: expected the uint8 tensor that get_state returned")
    if state.shape != (count,):
        raise RuntimeError(f"set_state: expected {count} bytes, got {state.shape}")
    return host_values(state).copy()


def shortest_wait(dtype: np.dtype) -> float:
    """Callers divide by an exponential number, so it must not round to zero, as float16's would."""
    return 2.0**-24 if dtype == np.float16 else 0.0


class Generator(Constant):
    """A stream of random numbers. The same seed gives the same numbers as in PyTorch."""

    device = devices.cpu
    __repr__ = object.__repr__

    def __new__(cls, device: devices.Device = "cpu") -> "Generator":
        return super().__new__(
            cls if devices.resolve("Generator", device) is devices.cpu else GpuGenerator
        )

    def __init__(self, device: devices.Device = "cpu") -> None:
        self.lock = threading.RLock()
        self.stream = _native.steps.Stream()  # plans hold it, so it is never replaced
        self.manual_seed(DEFAULT_SEED)

    def manual_seed(self, seed: int) -> "Generator":
        """Restart the stream from `seed`."""
        seed = _checked_seed(seed)
        with self.lock:
            self._seed = seed
            self.stream.seed(seed & 0xFFFFFFFF)
        return self

    def seed(self) -> int:
        """Restart the stream from an unpredictable seed, and return that."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._seed

    def get_state(self) -> Tensor:
        """The position in the stream, as a uint8 tensor."""
        record = np.zeros(1, _STATE)
        with self.lock:
            words, position, normal = self.stream.get()
            left = WORDS + 1 - position
            record[0] = self._seed, left, 1, position, words, normal or 0, normal is not None
        return from_array(record.view(np.uint8))

    def set_state(self, new_state: Tensor) -> "Generator":
        """Go back to a position that `get_state` gave."""
        record = _checked_bytes(new_state, _STATE.itemsize).view(_STATE)[0]
        if not record["seeded"] or not 1 <= record["left"] <= WORDS + 1:
            raise RuntimeError("set_state: these bytes are not a state that get_state returned")
        with self.lock:
            self._seed = int(record["seed"])
            words, position = record["words"].astype(np.uint32), WORDS + 1 - int(record["left"])
            normal = float(record["normal"]) if record["has_normal"] else None
            self.stream.set(words.tolist(), position, normal)
        return self

    def __reduce__(self) -> Any:
        return type(self), (), self.get_state()

    def __setstate__(self, state: Tensor) -> None:
        self.set_state(state)


class GpuGenerator(Generator):
    """`Generator("cuda")`: a seed and a count of draws. Its numbers are not PyTorch's."""

    device = devices.device("cuda")

    def manual_seed(self, seed: int) -> Generator:
        """Restart the stream from `seed`."""
        with self.lock:
            self._seed, self._draws = _checked_seed(seed), 0
        return self

    def next_draw(self) -> tuple[int, int]:
        """The seed, and a number that no other draw from it has."""
        with self.lock:
            self._draws += 1
            return self._seed, self._draws - 1

    def get_state(self) -> Tensor:
        """The position in the stream, as a uint8 tensor on the CPU."""
        with self.lock:
            return from_array(np.array([self._seed, self._draws], "<u8").view(np.uint8))

    def set_state(self, new_state: Tensor) -> Generator:
        """Go back to a position that `get_state` gave."""
        with self.lock:
            self._seed, self._draws = _checked_bytes(new_state, 16).view("<u8").tolist()
        return self


def _renew_locks() -> None:
    default_generator.lock, gpu_generator.lock = threading.RLock(), threading.RLock()
    default_generator.stream.renew_lock_after_fork()


default_generator, gpu_generator = Generator(), GpuGenerator()
gpu_generator.manual_seed(default_generator.seed())
os.register_at_fork(after_in_child=_renew_locks)
