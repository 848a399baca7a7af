"""Builds one layer under PyTorch and under minitorch, and compares all that it does.

    check_layer(lambda t: t.nn.Conv2d(3, 4, 3, stride=2), (2, 3, 9, 7))

The operands are those of `oracle.check`.
"""

import copy
import pickle
import warnings

import torch
from oracle import assert_same, gradients, make_operands, tensors_of

import minitorch


def transfer(source, target):
    """Load the state of a module of either library into one of the other."""
    lib = torch if isinstance(target, torch.nn.Module) else minitorch
    state = {key: lib.tensor(value.numpy()) for key, value in source.state_dict().items()}
    target.load_state_dict(state)


def call_plainly(lib, layer, *inputs):
    return layer(*inputs)


def _run(lib, layer, call, operands, dtype):
    inputs = make_operands(lib, operands, dtype)
    lib.manual_seed(1)
    # The copies let a layer work in place.
    output = call(lib, layer, *(x.clone() for x in inputs))
    leaves = [x for x in (*inputs, *layer.parameters()) if x.requires_grad]
    found = gradients(lib, tensors_of(lib, output), leaves) if leaves else []
    return {"output": output, "gradients": found, "state": layer.state_dict()}


def _shake(lib, layer):
    """Away from the initial ones and zeros, which would hide mistakes."""
    lib.manual_seed(2)
    with lib.no_grad():
        for parameter in layer.parameters():
            parameter += 0.2 * lib.rand_like(parameter)


def check_layer(
    build, *operands, call=call_plainly, dtype="float32", tolerance=None, picklable=True
):
    """Compare the repr, the seeded initial state, and then outputs, gradients and new state.

    Those are compared in training mode with state that went from PyTorch to minitorch, and in
    evaluation mode with state that went the other way, on a deep copy that was also pickled.
    `call(lib, layer, *inputs)` runs the layer.
    """

    def built(lib):
        lib.manual_seed(0)
        layer = build(lib)
        return layer if dtype == "float32" else layer.to(getattr(lib, dtype))

    def compare(what):
        with warnings.catch_warnings(action="ignore"):
            expected = _run(torch, theirs, call, operands, dtype)
        assert_same(_run(minitorch, ours, call, operands, dtype), expected, tolerance, what)

    with warnings.catch_warnings(action="ignore"):
        theirs = built(torch)
    ours = built(minitorch)
    assert repr(ours) == repr(theirs)
    assert_same(ours.state_dict(), theirs.state_dict(), tolerance, "initial state")
    assert_same(dict(ours.named_parameters()), dict(theirs.named_parameters()), tolerance)

    _shake(torch, theirs)
    transfer(theirs, ours)
    compare("training")

    _shake(minitorch, ours)
    transfer(ours, theirs)
    if picklable:
        ours = pickle.loads(pickle.dumps(copy.deepcopy(ours)))
    ours.eval()
    theirs.eval()
    compare("evaluation")
