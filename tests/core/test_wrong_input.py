"""Whatever Python hands to the native core, it raises and does not crash."""

import contextlib
import functools
import random

import numpy as np
import pytest
from oracle import tensors_of
from table.primitive_samples import IMAGE, SAMPLES

import minitorch as mt
from minitorch import _native
from minitorch.autograd.engine import BackwardPass
from minitorch.autograd.graph import Node
from minitorch.core import gate, specs
from minitorch.core.specs import Spec
from minitorch.kernels.drafts import Argument, Place

core = _native.core
CPU = mt.device("cpu")
REFUSALS = (TypeError, ValueError, RuntimeError, IndexError, OverflowError, AttributeError)


def spec(shape, strides, dtype=mt.float32):
    return Spec(shape, strides, dtype, CPU, mt.strided)


ROW = spec((4,), (1,))


def plan(body, derivative=None, written=(), target=None):
    return core.Plan("op", None, body, derivative, written, target, False, False)


def run(made, *args):
    return core.primitive(lambda *_: made, "")(*args)


def copying(target, source, slots=(ROW, ROW)):
    return core.steps(slots, 1, [_native.steps.copy(target, source)], [1], False, False)


def sound():
    return copying(Place(1, ROW), Place(0, ROW))


def derivative(inputs=(0,), outputs=(0,), kept=(), function=lambda *_: None, cls=Node):
    return core.Derivative(cls, inputs, outputs, kept, (), int, function, None, False)


def backward_of(made):
    run(plan(sound(), made), mt.ones(4, requires_grad=True)).sum().backward()


def calling_itself():
    op = core.primitive(lambda: plan(core.kernel(op, [], None)), "")
    op()


def planning_itself():
    planner = functools.partial(print)
    op = core.primitive(planner, "")
    planner.__setstate__((op, (), {}, {}))
    op()


def shrunk():
    x = mt.ones(4)
    x._storage.hold(np.ones(1, np.float32))
    return x + x


def leaf_edge():
    return mt.ones(4, requires_grad=True)._edge


WRONG = [
    lambda: spec((-1,), (1,)),
    lambda: spec((2,), (-1,)),
    lambda: spec((2, 2), (1,)),
    lambda: spec((2**40, 2**40), (0, 0)),
    lambda: spec((3,), (2**62,)),
    lambda: spec((2**64,), (1,)),
    lambda: spec((1,) * 65, (1,) * 65),
    lambda: spec((1,), (1,), "float32"),
    lambda: core.empty(spec((2**60,), (1,))),
    lambda: core.Storage(np.array([None])),
    lambda: core.Storage(np.ones(4)[::-1]),
    lambda: core.from_array([1]),
    lambda: core.from_storage(ROW, core.Storage(None)) + 1,
    lambda: core.from_storage(ROW, core.Storage(np.ones(17, np.uint8)[1:])) + 1,
    lambda: mt.ones(4)._window(ROW, 1) + 1,
    lambda: mt.ones(4)._window(ROW, -1).tolist(),
    lambda: mt.ones(4)._window(spec((), ()), 2**63 - 1).item(),
    lambda: mt.ones(4)._alias_as(int),
    lambda: mt.ones(4)._adopt(None),
    lambda: setattr(mt.ones(4)._storage, "bytes", 100),
    shrunk,
    lambda: object.__new__(mt.Tensor),
    lambda: core.Tensor(),
    lambda: core.Function(),
    lambda: core.Body.__new__(core.Body)(),
    lambda: run(core.Plan.__new__(core.Plan)),
    lambda: core.steps([ROW], 1, [core.Step.__new__(core.Step)], [], False, False),
    lambda: core.steps([ROW], 1, [None], [], False, False),
    lambda: core.steps([ROW], 2, [], [], False, False),
    lambda: core.steps([ROW], 1, [], [1], False, False),
    lambda: copying(Place(2, ROW), Place(0, ROW)),
    lambda: copying(Place(1, ROW, 1), Place(0, ROW)),
    lambda: copying(Place(1, ROW), Place(0, ROW, -1)),
    lambda: copying(Place(1, ROW), Place(0, spec((4,), (1,), mt.float64))),
    lambda: copying(Place(1, ROW), (40, 1.0)),
    lambda: copying(Place(1, ROW), (3, 1.0))(mt.ones(4)),
    lambda: copying(Place(1, ROW), (0, 1.0))(mt.ones(4)),
    lambda: copying(Place(0, ROW), 1)(mt.frombuffer(bytes(16), dtype=mt.float32)),
    lambda: sound()(),
    lambda: sound()(mt.ones(3)),
    lambda: sound()(mt.ones(4, device="meta")),
    lambda: core.view(ROW, 0, False, None, None)(),
    lambda: core.view(ROW, 9, False, None, None)(mt.ones(4)) + 1,
    lambda: core.view(ROW, 0, False, (5, 1, 0, 1), None)(mt.ones(4)),
    lambda: core.view(ROW, 0, False, (1, 1, 0, 1), lambda *_: None)(mt.ones(4), 2),
    lambda: core.kernel(lambda: 1, [None], None)(),
    lambda: core.kernel(lambda: (), [None], None)(),
    lambda: core.kernel(lambda: mt.ones(1), [ROW], lambda *_: None)(),
    lambda: run(None),
    lambda: plan(None),
    lambda: run(plan(sound(), written=[3]), mt.ones(4)),
    lambda: run(plan(sound(), target=3), mt.ones(4)),
    calling_itself,
    planning_itself,
    lambda: backward_of(derivative(inputs=[3])),
    lambda: backward_of(derivative(outputs=[3])),
    lambda: backward_of(derivative(cls=int)),
    lambda: backward_of(derivative(function=lambda *_: (None, None))),
    lambda: backward_of(derivative(function=lambda *_: 1)),
    lambda: backward_of(derivative(function=lambda *_: mt.ones(3))),
    *[lambda source=source: backward_of(derivative(kept=[(source, 9)])) for source in range(5)],
    lambda: setattr(mt.ones(4), "_edge", (Node(), 0)),
    lambda: setattr(mt.ones(4), "_edge", (leaf_edge()[0], 1)),
    lambda: core.connect(leaf_edge()[0], None, [], [], []),
    lambda: core.connect(Node(), None, [(mt.ones(4, requires_grad=True) * 2)._edge], [], []),
    lambda: core.connect(Node(), None, [], [None], [(mt.ones(1), 0)]),
    lambda: core.set_leaf_port(Node(), ROW),
    lambda: core.walk(None, [], [], None, True, False),
    lambda: core.walk(BackwardPass(None), [leaf_edge()], [], None, True, False),
    lambda: core.walk(BackwardPass(None), [None], [mt.ones(4)], None, True, False),
    lambda: core.walk(BackwardPass(None), [leaf_edge()], [mt.ones(4)], [None], True, False),
]


def test_what_the_wrong_cases_are_built_from_is_sound():
    assert run(plan(sound()), mt.arange(4.0)).tolist() == [0, 1, 2, 3]
    backward_of(derivative())


@pytest.mark.parametrize("wrong", WRONG)
def test_it_is_refused(wrong):
    with pytest.raises(REFUSALS):
        wrong()


@pytest.fixture
def drafted(monkeypatch):
    """The arguments of each step that the table's samples make, by the step's maker."""
    calls = {}

    def noting(make, *args):
        calls.setdefault(make, []).append(args)
        return make(*args)

    with monkeypatch.context() as patch:
        for name, make in list(vars(_native.steps).items()):
            if type(make) is type(len):
                patch.setattr(_native.steps, name, functools.partial(noting, make))
        for sample in SAMPLES.values():
            for dtype in (mt.float32, mt.float64):
                x = mt.rand(IMAGE, dtype=dtype, requires_grad=True)
                sum(y.sum() for y in tensors_of(mt, [sample(mt, x), x])).backward()
        for optimizer in (mt.optim.SGD, mt.optim.Adam, mt.optim.NAdam, mt.optim.RMSprop):
            optimizer([x]).step()
    gate.forget_plans()
    return calls


def is_group(value):
    return isinstance(value, list | tuple) and not isinstance(value, Place | Argument)


def regrouped(value, items):
    return items if isinstance(value, list) else tuple(items)


def spoiled(value, rng, share):
    """Some of the places, numbers and lists in it are changed."""
    if is_group(value):
        items = [spoiled(item, rng, share) for item in value]
        return regrouped(value, items[1:] if rng.random() < share / 4 else items)
    if rng.random() > share:
        return value
    if type(value) is int:
        return rng.choice([-1, 0, 1, 2, value + 1, value - 1, 70, -(2**31), 2**31 - 1])
    if not isinstance(value, Place):
        return not value if type(value) is bool else value
    shape, strides, dtype = value.shape, value.strides, value.dtype
    other = tuple(rng.choice([0, 1, size, size + 1]) for size in shape)
    changed = rng.choice([
        specs.dense(other, dtype, CPU),
        specs.dense(shape[1:], dtype, CPU),
        specs.dense((), dtype, CPU),
        specs.dense((2, *shape), dtype, CPU),
        spec(shape, tuple(rng.choice([0, 1, 2 * step]) for step in strides), dtype),
        spec(shape, strides, rng.choice([mt.bool, mt.int16, mt.int64, mt.float32, mt.float64])),
    ])  # fmt: skip
    return value._replace(spec=changed)


def in_own_slots(value, slots):
    """Each place gets a slot that just holds it, so that a sanitizer sees any step beyond."""
    if isinstance(value, Place):
        slots.append(value.spec)
        return Place(len(slots) - 1, value.spec)
    if is_group(value):
        return regrouped(value, [in_own_slots(item, slots) for item in value])
    return value


def test_steps_with_spoiled_arguments(drafted):
    rng, ran = random.Random(0), 0
    for make, calls in drafted.items():
        for _ in range(300):
            slots = []
            args = in_own_slots(spoiled(rng.choice(calls), rng, rng.choice([0.1, 0.4])), slots)
            with contextlib.suppress(*REFUSALS, MemoryError):
                body = core.steps(slots, len(slots), [make(*args)], [], False, False)
                tensors = [core.empty(each) for each in slots]
                for x in tensors:
                    x._plain_array()[...] = rng.choice([0, 1, 1, 100])
                body(*[1] * 32, *tensors)
                ran += 1
    assert ran > 30 * len(drafted) > 0
