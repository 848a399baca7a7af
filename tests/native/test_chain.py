import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from native_arrays import block, dirty_blocked, mask_of, threads, unblock
from native_checks import Requested, assert_close, generators, normal, requests, thread_counts

from minitorch._native import chain, elementwise
from minitorch.core.recipes import Applied, Masked, Normalized

ADD, RELU, EXP, MUL_BACKWARD = map(elementwise.find, ["add", "relu", "exp", "mul_backward"])
sizes = st.sampled_from([(0,), (1,), (700,), (4, 4), (19, 23), (3, 5, 7)])
shapes = st.tuples(st.integers(0, 4), st.integers(1, 50), sizes).map(lambda s: (*s[:2], *s[2]))


def normalized(rng, shape):
    """A recipe, and the values that it stands for."""
    x, numbers = normal(rng, *shape), normal(rng, 3, shape[1])
    mean, slope, offset = numbers.reshape(3, -1, *[1] * (len(shape) - 2))
    return Normalized(block(x), block(numbers.T[None])[0]), (x - mean) * slope + offset


def masked(rng, shape):
    x, kept = normal(rng, *shape), rng.random(shape) < 0.5
    return Masked(block(np.where(kept, x, np.nan)), mask_of(kept)), np.where(kept, x, 0)


def array(rng, shape):
    x = normal(rng, *shape)
    return block(x), x


operands = st.sampled_from([normalized, masked, array])


@given(st.sampled_from([normalized, masked]), shapes, requests, generators, thread_counts)
def test_a_recipe_alone(isa, make, shape, kind, rng, count):
    (recipe, expected), output = make(rng, shape), Requested(kind, shape, blocked=True)
    with threads(count):
        chain.run(recipe, (output.request,), shape[1], None)
    output.check(expected)


@given(operands, operands, shapes, generators, thread_counts)
def test_formulas_of_formulas_and_their_mask(isa, make_a, make_b, shape, rng, count):
    (a, a_values), (b, b_values) = make_a(rng, shape), make_b(rng, shape)
    y, mask = dirty_blocked(*shape), mask_of(np.ones(shape, bool))
    with threads(count):
        chain.run(Applied(RELU, (Applied(ADD, (a, b, -2)),)), ((y, False),), shape[1], mask)
    assert_close(unblock(y, shape[1]), np.maximum(a_values - 2 * b_values, 0))
    assert np.array_equal(mask, mask_of(unblock(y, shape[1]) > 0))


@given(operands, shapes, requests, requests, generators)
def test_two_outputs(isa, make, shape, first_kind, second_kind, rng):
    (grad, grad_values), (x, x_values) = array(rng, shape), make(rng, shape)
    outputs = [Requested(kind, shape, blocked=True) for kind in (first_kind, second_kind)]
    recipe = Applied(MUL_BACKWARD, (grad, x, 3))
    chain.run(recipe, tuple(output.request for output in outputs), shape[1], None)
    outputs[0].check(grad_values * 3)
    outputs[1].check(grad_values * x_values)


def test_padding_stays_zero_when_writing_in_place(isa):
    x, values = array(np.random.default_rng(0), (2, 21, 40))
    chain.run(Applied(EXP, (x,)), ((x, False),), 21, None)
    assert_close(unblock(x, 21), np.exp(values))


def test_the_mask_keeps_nan_and_subnormals(isa):
    values = np.float32([np.nan, np.inf, -np.inf, 1e-42, -1e-42, 0.0, -0.0]).reshape(1, 7, 1)
    x, mask = block(values), np.zeros((1, 1, 1), np.uint16)
    chain.run(Applied(RELU, (x,)), ((x, False),), 7, mask)
    assert mask.item() == 0b0001011


def test_impossible_recipes_are_refused():
    rng, y = np.random.default_rng(0), dirty_blocked(2, 6, 4)
    deep = y
    for _ in range(100):
        deep = Applied(RELU, (deep,))
    for recipe, message in [
        (deep, "too many steps"),
        ((), "a recipe is a pair"),
        (Applied(-1, (y,)), "no such loop"),
        (Applied(ADD, (y,)), "another number of operands"),
        (Applied(MUL_BACKWARD, (y, y, y)), "number of outputs"),
        (Applied(RELU, (y[:1],)), "operand must have shape"),
        (Applied(RELU, (None,)), "operand must be a NumPy array"),
        (Masked(y, masked(rng, (2, 6, 3))[0].mask), "mask must have shape"),
        (Normalized(y, normalized(rng, (2, 17, 4))[0].scalings), "scalings must have shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            chain.run(recipe, ((y, False),), 6, None)
    with pytest.raises(ValueError, match="a mask needs its output"):
        chain.run(Applied(MUL_BACKWARD, (y, y, y)), (None, (y, False)), 6, mask_of(y > 0))
