"""Every other entry of the table has a sample, which is rerun in each dtype and format."""

import numpy as np
import pytest
from oracle import check, make_operands, tensors_of, through_convolution
from table import complex_samples, linalg_samples, primitive_samples
from table.primitive_samples import IMAGE

import minitorch
from minitorch import codegen

# Their tests are with their layouts, and with the optimizers.
ELSEWHERE = {"to_opaque", "_to_dense", "_channels", "_sparse_coo", "_to_device", "detach"}
ELSEWHERE |= {"_entries", "_to_sparse", "_coalesce", "_sparse_values", "_sparse_mm"}
SAMPLES = primitive_samples.SAMPLES | linalg_samples.SAMPLES | complex_samples.SAMPLES
each_sample = pytest.mark.parametrize("names", SAMPLES)


def test_every_entry_has_a_sample():
    entries = [op.entry for op in codegen.load(codegen.BUILT_IN_TABLE)]
    names = {entry.schema.full_name for entry in entries if not entry.elementwise}
    steps = {name for name in names if name.endswith("_step")}
    assert names - steps == ELSEWHERE.union(*map(str.split, SAMPLES))


@each_sample
def test_a_sample_runs_its_entries(names):
    (x,) = make_operands(minitorch, [IMAGE])
    with minitorch.profiler.trace() as events:
        outputs = tensors_of(minitorch, SAMPLES[names](minitorch, x))
        (sum(y.sum() for y in outputs) + x.sum()).backward()
    ran = {event.op for event in events}
    expected = {name.lstrip("_").partition(".")[0] for name in names.split()}
    expected -= {"cholesky_solve", "pinv", "lstsq"}  # only the ops inside these leave records
    assert expected <= ran or ("other" in names and ran >= {"maximum", "minimum"})


@each_sample
def test_plain_transposed_and_blocked(isa, names):
    sample = SAMPLES[names]
    check(sample, IMAGE)
    check(lambda t, x: sample(t, through_convolution(t, x)), IMAGE)
    if names not in ("_view", "_as_strided"):
        check(lambda t, x: sample(t, x.transpose(0, 2)), (4, 5, 2, 6))


@each_sample
def test_float64(names):
    check(SAMPLES[names], IMAGE, dtype="float64")


@each_sample
def test_second_derivatives_agree_with_finite_differences(names):
    def sample(x):
        minitorch.manual_seed(0)
        outputs = tensors_of(minitorch, SAMPLES[names](minitorch, x))
        return sum(y.sin().sum() for y in outputs) + x.sin().sum()

    def gradient(x, create_graph):
        return minitorch.autograd.grad(sample(x), x, create_graph=create_graph)[0]

    x, direction = make_operands(minitorch, [IMAGE, IMAGE], "float64")
    direction, step = direction.detach(), 1e-6
    ahead, behind = (gradient(x + sign * step * direction, False) for sign in (1, -1))
    expected = ((ahead - behind) / (2 * step)).numpy()
    for dtype, bound in ((minitorch.float64, 1e-5), (minitorch.float32, 2e-3)):
        (ours,) = minitorch.autograd.grad(gradient(x.to(dtype), True), x, direction.to(dtype))
        np.testing.assert_allclose(ours.numpy(), expected, 0, bound * np.abs(expected).max())
