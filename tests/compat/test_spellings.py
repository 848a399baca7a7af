"""PyTorch's spellings for the opaque layout, and its old ones for tensors."""

import pickle

import numpy as np
import pytest
import torch
from oracle import check, check_raises

import minitorch

TYPES = ["Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool"]


def test_to_mkldnn():
    def convert(t, x):
        y = x.to_mkldnn()
        return y.to_dense(), y.is_mkldnn, x.is_mkldnn, y.layout == t._mkldnn

    check(convert, (2, 3, 4, 5))
    assert minitorch.ones(2).to_mkldnn(minitorch.bfloat16).dtype is minitorch.bfloat16


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_mkldnn_convolution(rank):
    def convolve(t, x, w, b):
        return t.mkldnn_convolution(x, w, b, [1] * rank, [2] * rank, [1] * rank, 2)

    check(convolve, (2, 4, *[5] * rank), (6, 2, *[3] * rank), (6,))


@pytest.mark.parametrize("name", [f"{prefix}Tensor" for prefix in TYPES])
def test_tensor_types(name):
    def use(t, x):
        kind = getattr(t, name)
        made = [kind([1, 0]), kind(2, 3).zero_(), kind(), kind(x.shape).zero_()]
        converted = [x.type(kind), x.type(f"torch.{name}"), x.type(kind.dtype)]
        tests = [isinstance(y, kind) for y in (x, made[0], 1)]
        return made, converted, tests, made[0].type(), isinstance(x, getattr(t.cuda, name))

    check(use, np.array([1, 0, 3], np.float32))
    assert pickle.loads(pickle.dumps(getattr(minitorch, name))) is getattr(minitorch, name)


def test_tensor_types_convert_arrays():
    check(lambda t: (t.FloatTensor(np.arange(3)), t.LongTensor(np.array([1.5, 2.5]))))


@pytest.mark.parametrize("name", ["FloatTensor", "torch.cuda.FloatTensor", 3])
def test_type_refuses(name):
    check_raises(lambda t, x: x.type(name), (2,))


def test_set_default_tensor_type():
    try:
        minitorch.set_default_tensor_type("torch.DoubleTensor")
        assert minitorch.ones(1).dtype is minitorch.float64
    finally:
        minitorch.set_default_tensor_type(minitorch.FloatTensor)


def test_variable():
    def wrap(t, x):
        variables = [t.autograd.Variable(x * 2), t.autograd.Variable(x, requires_grad=True)]
        facts = [(v.is_leaf, v.requires_grad, type(v) is t.Tensor) for v in variables]
        return variables, facts, isinstance(x, t.autograd.Variable)

    check(wrap, (3,))
    with pytest.warns(UserWarning, match="volatile"):
        minitorch.autograd.Variable(minitorch.ones(1), volatile=True)


@pytest.mark.parametrize(
    "other", ["2.9", "2.13", "2.13.0", "2.13.1", "2.13.0rc1", "10.0", "1.12.1+cpu", (2, 9), (2, 13)]
)
def test_the_version_compares_as_pytorchs_does(other):
    def compare(v):
        return v < other, v <= other, v == other, v != other, v >= other, v > other, other < v

    assert compare(minitorch.version.__version__) == compare(type(torch.__version__)("2.13.0"))


def test_idioms_of_old_and_compiled_scripts():
    from minitorch.utils import model_zoo

    minitorch._dynamo.config.suppress_errors = True
    assert minitorch.compiler.disable(len) is len
    assert model_zoo.load_url is minitorch.hub.load_state_dict_from_url
    with minitorch.device("cpu"):
        assert minitorch.eye(2)[minitorch.newaxis].to_sparse_coo().sparse_dim() == 3
