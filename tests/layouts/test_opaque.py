import copy
import pickle

import numpy as np
import pytest
from oracle import values

import minitorch as mt
import minitorch.nn.functional as F

SHAPES = {"plain": (2, 17, 3, 4), "nCw16c": (2, 17, 5), "nChw16c": (2, 17, 3, 4)}
SHAPES["nCdhw16c"] = (2, 3, 2, 3, 4)
each_format = pytest.mark.parametrize("format", SHAPES)


def random(*shape, seed=0):
    return mt.randn(shape, generator=mt.Generator().manual_seed(seed))


def pair(format, seed=0):
    x = random(*SHAPES[format], seed=seed)
    return x, x.to_opaque(format)


def reorders(function):
    with mt.profiler.trace() as events:
        function()
    return sum(event.op == "reorder" for event in events)


@each_format
@pytest.mark.parametrize("dtype", [mt.float32, mt.float64, mt.bfloat16, mt.int16, mt.bool])
def test_to_opaque_and_to_dense_copy(format, dtype):
    x = (random(*SHAPES[format]) * 9).to(dtype)
    expected, y = x.clone(), x.to_opaque(format)
    x.zero_()
    assert (y.layout, y.format, y.is_opaque, y.dtype) == (mt.opaque, format, True, dtype)
    y.to_dense().zero_()
    assert mt.equal(y.to_dense(), expected)
    assert (y.to_dense().layout, y.to_dense().format) == (mt.strided, "plain")
    assert mt.equal(y.to_opaque().to_opaque(format).to_dense(), expected)


@each_format
def test_reshape_to_the_same_shape_is_the_tensor_itself(format):
    y = pair(format)[1]
    assert y.reshape(y.shape) is y
    assert y.reshape(-1, *y.shape[1:]) is y


def test_reshape_of_a_plain_tensor_shares_its_storage():
    x, y = pair("plain")
    flat = y.flatten(1)
    y.reshape(34, -1).add_(y.reshape(34, -1))
    assert (flat.shape, y.shape, flat.is_opaque) == ((2, 204), x.shape, True)
    assert mt.equal(y.to_dense(), 2 * x)
    y.add_(1)
    assert mt.equal(flat.to_dense(), 2 * x.flatten(1) + 1)


def test_autograd_knows_that_reshapes_are_aliases():
    x = random(2, 3).requires_grad_()
    y = x.to_opaque()
    other = y.reshape(3, 2)
    y.reshape(6).mul_(mt.arange(6.0))
    (y.sum() + 10 * other.sum()).backward()
    assert x.grad.flatten().tolist() == [0, 11, 22, 33, 44, 55]
    squares = y * y
    other.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        squares.sum().backward()


def test_reshape_of_a_blocked_tensor_is_a_plain_copy():
    x, y = pair("nChw16c")
    flat = y.flatten(1)
    assert (flat.is_opaque, flat.format, y.format) == (True, "plain", "nChw16c")
    assert mt.equal(flat.add_(1).to_dense(), x.flatten(1) + 1)
    assert mt.equal(y.to_dense(), x)


COPIES = {
    "transpose": lambda x: x.transpose(1, -1),
    "transpose of equal dims": lambda x: x.transpose(1, 1),
    "clone": lambda x: x.clone(),
    "permute": lambda x: x.permute(*range(x.ndim)),
    "index": lambda x: x[1],
    "everything": lambda x: x[...],
    "slice": lambda x: x[:, 1:],
    "unsqueeze": lambda x: x.unsqueeze(0),
    "deepcopy": copy.deepcopy,
    "pickle": lambda x: pickle.loads(pickle.dumps(x)),
}


@each_format
@pytest.mark.parametrize("name", COPIES)
def test_what_would_be_a_view_is_a_copy(format, name):
    x, y = pair(format)
    result = COPIES[name](y)
    assert result.is_opaque
    assert mt.equal(result.to_dense(), COPIES[name](x))
    assert result.format == format or name not in ("clone", "deepcopy", "pickle")
    result.zero_()
    assert mt.equal(y.to_dense(), x)
    assert y.format == format


@each_format
def test_refusals_name_the_way_out(format):
    y = pair(format)[1]
    for call, error, advice in [
        (lambda: y.view(-1), RuntimeError, "reshape"),
        (lambda: y.transpose_(0, 1), RuntimeError, "transpose instead"),
        (y.stride, RuntimeError, "to_dense"),
        (y.data_ptr, RuntimeError, "to_dense"),
        (y.numpy, TypeError, r"to_dense\(\)"),
    ]:
        with pytest.raises(error, match=advice):
            call()


def test_a_format_must_exist_and_suit_the_rank():
    with pytest.raises(RuntimeError, match=r"nChw16c needs 4 .* \(2, 3, 4\)"):
        mt.ones(2, 3, 4).to_opaque("nChw16c")
    with pytest.raises(ValueError, match="nChw8c"):
        mt.ones(2, 3, 4, 5).to_opaque("nChw8c")


@pytest.mark.parametrize("weight_format", [None, "plain", "nChw16c"])
@pytest.mark.parametrize("bias_is_opaque", [None, False, True])
@pytest.mark.parametrize("format", ["plain", "nChw16c"])
def test_convolution_takes_each_operand_in_any_layout(format, bias_is_opaque, weight_format):
    def run(opaque):
        x, w, b = random(2, 17, 5, 6), random(20, 17, 3, 3, seed=1), random(20, seed=2)
        if opaque:
            x, w = x.to_opaque(format), w.to_opaque(weight_format) if weight_format else w
            b = b.to_opaque() if bias_is_opaque else b
        leaves = [t.requires_grad_() for t in ((x, w) if bias_is_opaque is None else (x, w, b))]
        y = F.conv2d(*leaves, padding=1)
        y.backward(random(*y.shape, seed=3))
        assert [leaf.grad.layout for leaf in leaves] == [leaf.layout for leaf in leaves]
        return y, *(leaf.grad for leaf in leaves)

    ours = run(opaque=True)
    assert (ours[0].is_opaque, ours[0].format) == (True, "nChw16c")
    for got, expected in zip(ours, run(opaque=False), strict=True):
        assert mt.equal(got.to_dense(), expected)


@pytest.mark.parametrize("convolve", [F.conv2d, F.conv_transpose2d])
@pytest.mark.parametrize("dtype", [mt.float64, mt.bfloat16, mt.int64])
def test_convolution_is_blocked_in_every_dtype(convolve, dtype):
    x, w = (random(2, 3, 4, 4) * 3).to(dtype), (random(3, 3, 2, 2) * 3).to(dtype)
    y = convolve(x.to_opaque(), w)
    assert (y.is_opaque, y.format) == (True, "nChw16c")
    assert mt.equal(y.to_dense(), convolve(x, w))


def test_convolution_reorders_only_an_operand_whose_format_differs():
    x, w = random(2, 17, 5, 6), random(20, 17, 3, 3)
    blocked, plain = x.to_opaque("nChw16c"), x.to_opaque()
    assert reorders(lambda: F.conv2d(blocked, w)) == 0
    assert reorders(lambda: F.conv2d(plain, w)) == 1
    assert plain.format == "plain"


def assign(x):
    x = x.clone()
    x[:, 1] = x[:, 0] * 2
    x[x > 1] = 0.5
    return x


OPS = {
    "scalars": lambda x: 2 - x / 3 + x**2,
    "strided operand": lambda x: random(*x.shape, seed=5) * x,
    "broadcast": lambda x: (
        x * random(x.shape[-1], seed=5) + random(*x.shape[:2], *[1] * (x.ndim - 2))
    ),
    "promotion": lambda x: x.double() + x.long(),
    "comparison": lambda x: mt.where(x > 0, x, x.exp()),
    "sum": lambda x: x.sum(),
    "mean": lambda x: x.mean(list(range(2, x.ndim)), keepdim=True),
    "max": lambda x: x.max(1).values,
    "std": lambda x: x.std(-1),
    "softmax": lambda x: x.softmax(1),
    "matmul": lambda x: x @ x.mT,
    "cat": lambda x: mt.cat([x, random(*x.shape, seed=5), x], 1),
    "stack": lambda x: mt.stack([x, x], 1),
    "split": lambda x: x.split(2, 1)[1],
    "mask": lambda x: x[x > 0],
    "gather": lambda x: x.gather(1, x.argsort(1)),
    "sort": lambda x: x.sort(-1).values,
    "assignment": assign,
    "in place": lambda x: x.clone().sin_().add_(random(*x.shape, seed=5)).cumsum_(1),
    "scatter": lambda x: x.scatter_add(1, x.argmax(1, keepdim=True), x),
    "linear": lambda x: F.linear(x, random(5, x.shape[-1]), random(5)),
    "batch_norm": lambda x: F.batch_norm(x, None, None, training=True),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[-1:]),
    "dropout": lambda x: (mt.manual_seed(0), F.dropout(x))[1],
    "pad": lambda x: F.pad(x, (1, 2), value=3),
    "interpolate": lambda x: F.interpolate(x, scale_factor=2),
    "cross_entropy": lambda x: F.cross_entropy(x.flatten(1), mt.tensor([1, 0])),
    "half": lambda x: x.bfloat16().sigmoid().softmax(-1).float(),
}


@each_format
@pytest.mark.parametrize("name", OPS)
def test_every_other_op_works_and_returns_an_opaque_tensor(format, name):
    x, y = (tensor.requires_grad_() for tensor in pair(format))
    expected, result = OPS[name](x), OPS[name](y)
    assert (result.is_opaque, result.dtype, y.format) == (True, expected.dtype, format)
    np.testing.assert_allclose(values(result), values(expected), rtol=1e-5, atol=1e-5)
    seed = random(*expected.shape, seed=7).to(expected.dtype)
    expected.backward(seed)
    result.backward(seed)
    assert y.grad.is_opaque
    np.testing.assert_allclose(values(y.grad), values(x.grad), rtol=1e-4, atol=1e-5)


@each_format
def test_an_in_place_op_keeps_its_targets_layout_and_format(format):
    (x, y), (other, opaque_other) = pair(format), pair(format, seed=1)
    assert not x.add_(opaque_other).is_opaque
    assert (y.add_(other).is_opaque, y.format) == (True, format)
    assert mt.equal(y.to_dense(), x)
    assert y.uniform_(2, 3).format == format
    assert y.min() >= 2


def test_changing_the_shape_in_place_keeps_aliases_and_where_it_can_the_format():
    assert pair("nChw16c")[1].squeeze_().format == "nChw16c"
    y = mt.zeros(2, 3).to_opaque()
    flat = y.flatten()
    assert y.unsqueeze_(0).add_(1).shape == (1, 2, 3)
    assert flat.tolist() == [1] * 6


def test_constructors_take_opaque_tensors():
    y = mt.tensor([1.0, 2.0]).to_opaque()
    assert mt.Tensor(y).tolist() == y.new(y).tolist() == mt.tensor([y[0], y[1]]).tolist() == [1, 2]


@pytest.mark.parametrize("name", ["SGD", "Adam", "Adagrad", "RMSprop", "NAdam", "LBFGS"])
def test_opaque_parameters_train_as_strided_ones_do(name):
    def train(weight):
        optimizer = getattr(mt.optim, name)([weight.requires_grad_()], lr=0.01)

        def step():
            optimizer.zero_grad()
            loss = F.conv2d(random(2, 17, 4, 5, seed=1), weight).square().mean()
            loss.backward()
            return loss

        optimizer.step(step)
        optimizer.step(step)
        mt.nn.utils.vector_to_parameters(mt.nn.utils.parameters_to_vector([weight]), [weight])
        return weight

    x, y = map(train, pair("nChw16c"))
    assert (y.is_opaque, y.format) == (True, "nChw16c")
    np.testing.assert_allclose(values(y), values(x), rtol=1e-4, atol=1e-5)


def test_a_strided_leaf_gets_a_strided_gradient():
    x = random(2, 17, 3, 3).requires_grad_()
    (x * x.detach().to_opaque("nChw16c")).sum().backward()
    assert (x.grad.layout, x.grad.format) == (mt.strided, "plain")
    assert mt.equal(x.grad, x.detach())


def test_printing_shows_the_values_and_the_layout():
    assert repr(mt.tensor([1.0, 2.0]).to_opaque()) == "tensor([1., 2.], layout=torch.opaque)"


@each_format
def test_a_sparse_operand_is_added_in_place(format):
    x, y = pair(format)
    assert y.add_(x.relu().to_sparse(1)).format == format
    assert mt.equal(y.to_dense(), x + x.relu())


def test_a_sparse_gradient_reaches_an_opaque_tensor():
    y = random(3, 2).to_opaque().requires_grad_()
    y.backward(mt.eye(3, 2).to_sparse())
    assert y.grad.is_opaque
    assert mt.equal(y.grad.to_dense(), mt.eye(3, 2))
