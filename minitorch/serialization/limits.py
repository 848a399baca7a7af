"""What reading a file may cost, and an unpickler that keeps to that."""

import math
import pickle
import struct
from collections.abc import Callable, Collection, Iterable
from typing import Any, ClassVar

from minitorch.core.tensor import Tensor
from minitorch.serialization.errors import CheckpointError

LARGEST_EXPANSION = 100
DEEPEST = 100  # Python hashes a nested tuple by recursion, and never checks its stack
_ITEM_BYTES = 32  # about what a container needs to hold one more item
_COLLECTIONS = (tuple, list, set, frozenset, dict)


def allowance(file_size: int) -> int:
    """How many bytes a file of this size may expand to."""
    return 2**26 + LARGEST_EXPANSION * file_size


def require_strings(items: Iterable[Any]) -> None:
    """Before names from a file are hashed or printed: anything else could be a tree of any size."""
    if not all(type(item) is str for item in items):
        raise CheckpointError("the file is damaged: a name is not a string")


def _weight(item: Any) -> int:
    """The bytes in a copy of `item`, without those of the items inside it."""
    if isinstance(item, str | bytes | bytearray):
        return len(item)
    if isinstance(item, _COLLECTIONS):
        return _ITEM_BYTES * len(item)
    if isinstance(item, Tensor):
        # Even an empty tensor can have many rows to loop over.
        return math.prod(size or 1 for size in item.shape) * item.element_size()
    return item.bit_length() // 8 if isinstance(item, int) else 0


def _parts(item: Any) -> Iterable[Any]:
    if isinstance(item, dict):
        return (*item, *dict.values(item))
    return item if isinstance(item, _COLLECTIONS) else ()


class BoundedUnpickler(pickle._Unpickler):
    """Charges whatever a pickle has hashed or copied to an allowance.

    A pickle names an earlier object in two bytes, so a short one can describe a tree of any size.
    That is harmless until something walks the tree. A subclass decides what the file may name.
    """

    stack: list[Any]
    read: Callable[[int], bytes]
    allowance: int  # the bytes that are left
    changeable: Collection[Any] = ()  # the classes whose instances the file may fill or set

    def spend_on(self, items: Iterable[Any]) -> None:
        """Pay for these items and all that is in them, as often as each occurs."""
        level = [(item, 1) for item in items]
        for _ in range(DEEPEST):
            if not level:
                return
            self.allowance -= sum(_weight(item) * count for item, count in level)
            if self.allowance < 0:
                raise CheckpointError(
                    f"its pickle expands to over {LARGEST_EXPANSION} times the size of the file"
                )
            inner: dict[int, tuple[Any, int]] = {}  # by identity, for hashing is what may not end
            for item, count in level:
                for part in _parts(item):
                    inner[id(part)] = part, count + inner.get(id(part), (part, 0))[1]
            level = list(inner.values())
        raise CheckpointError(f"its pickle has a key or an argument over {DEEPEST} levels deep")

    def check_call(self, function: Any, args: Any) -> None:
        self.spend_on([args])

    def check_change(self, target: Any, *plain_types: type) -> None:
        """Only new objects change, never a class, a function, a dtype or a tensor."""
        cls = type(target)
        if not issubclass(cls, plain_types) and cls not in self.changeable:
            raise CheckpointError(
                f"it sets the state of a {cls.__module__}.{cls.__qualname__}, which is not among "
                "the safe globals"
            )

    def check_state(self, target: Any, state: Any) -> None:
        self.check_change(target)

    def _check_keys(self, keys: list[Any]) -> None:
        self.spend_on(key for key in keys if isinstance(key, tuple | frozenset | int))

    def _refuse(self) -> None:
        raise CheckpointError("its pickle is damaged, or has instructions that no data file needs")

    def _load_bytearray(self) -> None:
        """The standard one allocates what the file claims, before it reads."""
        (length,) = struct.unpack("<q", self.read(8))
        self.stack.append(bytearray(self.read(length)))

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = {
        **pickle._Unpickler.dispatch,
        pickle.BYTEARRAY8[0]: _load_bytearray,
    }


def _guard(check: Callable[[Any], None], *opcodes: bytes) -> None:
    """Run `check` before each of these instructions."""

    def guarded(instruction: Callable[[Any], None]) -> Callable[[Any], None]:
        def run(unpickler: BoundedUnpickler) -> None:
            check(unpickler)
            instruction(unpickler)

        return run

    for (code,) in opcodes:
        BoundedUnpickler.dispatch[code] = guarded(BoundedUnpickler.dispatch[code])


# After a mark, `stack` holds the items alone and their container lies in `metastack`.
_guard(lambda u: u.check_call(*u.stack[-2:]), pickle.REDUCE, pickle.NEWOBJ)
_guard(lambda u: u.check_state(*u.stack[-2:]), pickle.BUILD)
_guard(lambda u: u.check_change(u.stack[-2], list), pickle.APPEND)
_guard(lambda u: u.check_change(u.metastack[-1][-1], list), pickle.APPENDS)
_guard(lambda u: u.check_change(u.stack[-3], dict), pickle.SETITEM)
_guard(lambda u: u.check_change(u.metastack[-1][-1], dict), pickle.SETITEMS)
_guard(lambda u: u.check_change(u.metastack[-1][-1], set), pickle.ADDITEMS)
_guard(lambda u: u._check_keys(u.stack[-2:-1]), pickle.SETITEM)
_guard(lambda u: u._check_keys(u.stack[::2]), pickle.SETITEMS, pickle.DICT)
_guard(lambda u: u._check_keys(u.stack), pickle.ADDITEMS, pickle.FROZENSET)
_guard(BoundedUnpickler._refuse, pickle.INST, pickle.OBJ, pickle.NEWOBJ_EX)
_guard(BoundedUnpickler._refuse, pickle.EXT1, pickle.EXT2, pickle.EXT4)
