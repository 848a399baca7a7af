"""The transforms against PyTorch's. `check` also runs backward through their results."""

import gc
import itertools
import weakref

import pytest
from oracle import check, check_raises

import minitorch
from minitorch.func import grad, jvp, linearize, vmap


def curved(x):
    return (x.sin() * x.flip(0)).cumsum(0).tanh()


def written(x):
    """Through views, and into a tensor that has no tangent yet."""
    y = x.new_zeros(2, 3)
    row = y[1]
    y[0] = x * x
    y[1, 1:] += x[:2].exp()
    y.t()[2].mul_(x[0])
    return row.clone().sigmoid() + y.relu_().sum(0)


# Each takes a function from 3 numbers to 3 numbers to another.
TRANSFORMS = {
    "grad": lambda t, f: t.func.grad(lambda x: f(x).square().sum()),
    "vjp": lambda t, f: lambda x: t.func.vjp(f, x)[1](x.cos())[0],
    "jvp": lambda t, f: lambda x: t.func.jvp(f, (x,), (x.cos(),))[1],
    "vmap": lambda t, f: lambda x: t.vmap(f, 1)(t.stack([x, x.cos()], 1)).prod(0),
    "jacrev": lambda t, f: lambda x: t.func.jacrev(f)(x).sin().sum(0),
    "jacfwd": lambda t, f: lambda x: t.func.jacfwd(f)(x).sin().sum(0),
}


def nested(t, names, function):
    for name in reversed(names):
        function = TRANSFORMS[name](t, function)
    return function


def orders(depth, *marks):
    product = itertools.product(TRANSFORMS, repeat=depth)
    return [pytest.param(names, id="-".join(names), marks=marks) for names in product]


@pytest.mark.parametrize("function", [curved, written])
@pytest.mark.parametrize("names", [*orders(1), *orders(2), *orders(3, pytest.mark.slow)])
def test_they_nest_in_any_order(names, function):
    for needs_grad in (True, False):
        check(lambda t, x: nested(t, names, function)(x), (3,), dtype="float64", grad=needs_grad)


def pair(a, b):
    return {"sum": (a * b["w"]).sum(), "rest": [a.exp(), b["w"][:2] * a[0]]}


def assigned(t, x, index, values):
    y = x.clone()
    y[index] = values
    return y


def with_aux(x):
    return x.sin().sum(), {"double": x * 2}


USES = {
    "argnums": lambda t, a, b: t.func.grad(lambda a, n, b: (a * b**n).sum(), (0, -1))(a, 2, b),
    "keywords": lambda t, a, b: t.func.grad_and_value(lambda a, by: a @ by)(a, by=b),
    "unused input": lambda t, a, b: t.func.grad(lambda a, b: a.sin().sum(), (0, 1))(a, b)[0],
    "twin inputs": lambda t, a, b: t.func.grad(lambda a, b: (a * b.sin()).sum())(a, a),
    "captured input": lambda t, a, b: t.func.grad(lambda x: (x * a * b).sum())(a),
    "captured only": lambda t, a, b: t.func.grad(lambda x: (x * x * b).sum())(a.detach()),
    "aux": lambda t, a, b: t.func.grad_and_value(with_aux, has_aux=True)(a),
    "vjp aux": lambda t, a, b: t.func.vjp(with_aux, a, has_aux=True)[::2],
    "jvp aux": lambda t, a, b: t.func.jvp(with_aux, (a,), (b,), has_aux=True),
    "jacrev aux": lambda t, a, b: t.func.jacrev(with_aux, has_aux=True)(a),
    "jacfwd aux": lambda t, a, b: t.func.jacfwd(with_aux, has_aux=True)(a),
    "cotangent": lambda t, a, b: t.func.vjp(t.sin, a.detach())[1](b),
    "no_grad outside": lambda t, a, b: t.no_grad()(t.func.grad(lambda x: x @ (x * b)))(a),
    "no_grad inside": lambda t, a, b: t.func.grad(lambda x: x @ t.no_grad()(t.sin)(x))(a),
    "tangent under no_grad": lambda t, a, b: t.func.jvp(t.no_grad()(t.sin), (a,), (b,)),
    "detach": lambda t, a, b: t.func.jvp(lambda x: x * x.detach(), (a,), (b,)),
    "constant": lambda t, a, b: t.func.jvp(lambda x: (x > 0, x.argmax(), b * 2), (a,), (b,)),
    "fresh zeros": lambda t, a, b: t.func.hessian(lambda x: assigned(t, b, 1, x @ x).prod())(a),
    "0-d tensor as a number": lambda t, a, b: t.func.jacfwd(lambda x: b.masked_fill(b > 0, x[0]))(
        a
    ),
    "confusion": lambda t, a, b: t.func.jacfwd(
        lambda x: x * t.func.jacfwd(lambda y: (x * y).sin())(b)
    )(a),
    "jacrev nests": lambda t, a, b: t.func.jacrev(pair, (0, 1))(a, {"w": b}),
    "jacfwd nests": lambda t, a, b: t.func.jacfwd(pair, (0, 1))(a, {"w": b}),
    "jacrev chunks": lambda t, a, b: [
        t.func.jacrev(pair, chunk_size=n)(a, {"w": b}) for n in (1, 4)
    ],
    "hessian blocks": lambda t, a, b: t.func.hessian(lambda a, b: (a * b).exp().sum(), (0, 1))(
        a, b
    ),
    "empty Jacobian": lambda t, a, b: [t.func.jacrev(t.sin)(a[:0]), t.func.jacfwd(t.sin)(a[:0])],
    "control flow": lambda t, a, b: t.func.jacfwd(lambda x: x * x if x[0] > 0 else x.exp())(a),
    "complex": lambda t, a, b: t.func.jvp(
        lambda x: (t.fft.rfft(x).exp() * t.complex(x, b)[:2].conj()).abs(), (a,), (b,)
    ),
    "in_dims": lambda t, a, b: t.vmap(pair, (1, {"w": None}), 0)(a.outer(b), {"w": b}),
    "out_dims": lambda t, a, b: t.vmap(lambda x: (x * b, b, b), 0, (-1, None, 0))(a),
    "outer product": lambda t, a, b: t.vmap(t.vmap(t.mul, (None, 0)), (0, None))(a, b),
    "chunks": lambda t, a, b: t.vmap(lambda x, by: (x * by,), 0, (1,), chunk_size=2)(a, by=b),
    "no samples": lambda t, a, b: t.vmap(lambda x: (x * b).sum(0))(a.outer(b)[:0]),
    "0-d promotion": lambda t, a, b: t.vmap(lambda x: x * b.float())(a).double().round(decimals=3),
    "0-d index": lambda t, a, b: t.vmap(lambda i: (a[i], a.outer(b)[:, i]))(t.tensor([2, 0, -1])),
    "indices apart": lambda t, a, b: t.vmap(
        lambda x, i: (x[i, :, i], x[:, i], assigned(t, x, (i, slice(None), i), b))
    )(a.outer(b).view(3, 3, 1, 1) * a.outer(b), t.tensor([[0, 1], [2, 1], [1, 0]])),
    "shared target": lambda t, a, b: t.vmap(lambda x, i: b.scatter_add(0, i, x[None]))(
        a, t.tensor([[0], [2], [2]])
    ),
    "write to an input": lambda t, a, b: (t.vmap(lambda x: x.mul_(2))(y := a.outer(b)), y),
}


@pytest.mark.parametrize("needs_grad", [True, False])
@pytest.mark.parametrize("name", USES)
def test_as_in_pytorch(name, needs_grad):
    tolerance = 1e-6 if name == "0-d promotion" else None  # it passes through float32
    check(USES[name], (3,), (3,), dtype="float64", grad=needs_grad, tolerance=tolerance)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda t, x: t.func.grad(t.sin)(x),
        lambda t, x: t.func.grad(lambda x: 1.0)(x),
        lambda t, x: t.func.grad(t.sum)(1.0),
        lambda t, x: t.func.grad(t.sum)(x.long()),
        lambda t, x: t.func.grad(t.sum, 1)(x),
        lambda t, x: t.func.grad(t.sum, (0, 0))(x),
        lambda t, x: t.func.grad(t.sum, has_aux=True)(x),
        lambda t, x: t.func.vjp(t.argmax, x),
        lambda t, x: t.func.vjp(t.sin, x)[1]((x, x)),
        lambda t, x: t.func.vjp(t.sin, x)[1](x[0]),
        lambda t, x: t.func.jvp(t.sin, x, x),
        lambda t, x: t.func.jvp(t.sin, (x,), (x, x)),
        lambda t, x: t.func.jvp(t.sin, (x,), (x[0],)),
        lambda t, x: t.func.jvp(lambda y: x, (x + 1,), (x,), strict=True),
        lambda t, x: t.func.jacrev(t.sin, chunk_size=0)(x),
        lambda t, x: t.func.jacrev(t.fft.fft)(x),
        lambda t, x: t.vmap(t.sin)(),
        lambda t, x: t.vmap(t.sin, None)(x),
        lambda t, x: t.vmap(t.sin, 2)(x),
        lambda t, x: t.vmap(t.sin, (0, 0))(x),
        lambda t, x: t.vmap(t.sin, [0])(x),
        lambda t, x: t.vmap(t.mul)(x, 2),
        lambda t, x: t.vmap(t.mul)(x, x.t()),
        lambda t, x: t.vmap(t.sin, out_dims=None)(x),
        lambda t, x: t.vmap(t.sin, out_dims=(0, 0))(x),
        lambda t, x: t.vmap(t.sin, out_dims=2)(x),
        lambda t, x: t.vmap(t.sin, randomness="some")(x),
        lambda t, x: t.vmap(lambda y: 1.0)(x),
        lambda t, x: t.vmap(lambda y: y[3])(x),
        lambda t, x: t.vmap(lambda y: y @ x)(x),
        lambda t, x: t.vmap(lambda y: y + t.rand(3))(x),
        lambda t, x: t.vmap(t.nn.functional.dropout)(x),
        lambda t, x: t.vmap(lambda y: t.bernoulli(y.sigmoid()), randomness="same")(x),
        lambda t, x: t.vmap(lambda y: x.normal_(), randomness="different")(x),
        lambda t, x: t.vmap(t.nn.BatchNorm1d(3))(x.expand(4, 2, 3)),
    ],
)
def test_misuse_raises_as_in_pytorch(misuse):
    check_raises(misuse, (2, 3))
    assert minitorch.is_grad_enabled() and minitorch.rand(1) < 1  # no level is left running


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x[0].item(),
        lambda x: bool(x[0] > 0),
        lambda x: x.tolist(),
        lambda x: x.numpy(),
        lambda x: x.detach().data_ptr(),
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: minitorch.tensor([x[0], x[1]]),
        lambda x: minitorch.full((2,), x[0]),
        lambda x: jvp(lambda y: y * y[0].item(), (x,), (x,)),
    ],
)
def test_a_samples_values_cannot_be_read(read):
    with pytest.raises(RuntimeError, match="vmap: this tensor has other values in each sample"):
        vmap(read)(minitorch.ones(2, 3))


@pytest.mark.parametrize(
    "write",
    [
        lambda shared, x: shared.add_(x),
        lambda shared, x: shared.data.copy_(x),
        lambda shared, x: shared.__setitem__(0, x[0]),
        lambda shared, x: shared.index_add_(0, minitorch.arange(3), x),
        lambda shared, x: minitorch.mul(x, 2, out=shared),
        lambda shared, x: minitorch.zeros(3).add_(x),
    ],
)
def test_samples_cannot_be_written_to_a_shared_tensor(write):
    shared = minitorch.zeros(3)
    for _ in range(3):  # a script takes over
        with pytest.raises(RuntimeError, match="not batched"):
            vmap(write, (None, 0))(shared, minitorch.ones(2, 3))
    assert shared.tolist() == [0, 0, 0]


@pytest.mark.parametrize("value", [lambda x: 2, lambda x: x[0]])
def test_each_sample_writes_one_number_through_its_own_mask(value):
    def masked(x):
        return assigned(minitorch, x, x > 0, value(x))

    xs = minitorch.tensor([[-3.0, 1, 4], [5, -1, 0]])
    assert vmap(masked)(xs).equal(minitorch.stack([masked(x) for x in xs]))


def test_a_sample_cannot_outlive_its_vmap():
    kept, weight = [], minitorch.ones(3, requires_grad=True)
    vmap(lambda x: kept.append(x) or x)(minitorch.ones(2, 3))
    with pytest.raises(RuntimeError, match="escaped"):
        kept[0] + 1
    with pytest.raises(RuntimeError, match=r"backward\(\) inside vmap"):
        vmap(lambda x: (x @ weight).backward())(minitorch.ones(2, 3))
    assert weight.grad is None


def test_a_sample_prints_with_its_batch():
    shown = vmap(repr, out_dims=None)(minitorch.tensor([1, 2]))
    assert shown == "BatchedTensor(shape=(), samples=\ntensor([1, 2]))"


DRAWS = {
    "factory": lambda t, x: x + t.rand(4),
    "like": lambda t, x: t.rand_like(x),
    "integers": lambda t, x: x + t.randint(1000, (4,)),
    "permutation": lambda t, x: x + t.randperm(12).view(3, 4),
    "in place": lambda t, x: x.clone().uniform_(),
}


@pytest.mark.parametrize("randomness", ["same", "different"])
@pytest.mark.parametrize("name", DRAWS)
def test_random_ops_draw_pytorchs_numbers(name, randomness):
    for chunk_size in (None, 2):
        options = {"randomness": randomness, "chunk_size": chunk_size}
        check(
            lambda t, x, o=options: t.vmap(lambda y: DRAWS[name](t, y), **o)(x), (3, 4), grad=False
        )


@pytest.mark.parametrize("outer", ["same", "different"])
@pytest.mark.parametrize("inner", ["same", "different"])
@pytest.mark.parametrize(
    "draw",
    [
        lambda x: minitorch.randn(64),
        lambda x: minitorch.nn.functional.dropout(x),
        lambda x: minitorch.nn.functional.dropout(minitorch.ones(64)),
        lambda x: minitorch.multinomial(minitorch.ones(64), 64),
        lambda x: minitorch.poisson(minitorch.full((64,), 9.0)),
    ],
)
def test_each_level_has_its_own_randomness(draw, outer, inner):
    minitorch.manual_seed(0)
    for _ in range(3):
        y = vmap(vmap(draw, randomness=inner), randomness=outer)(minitorch.ones(2, 2, 64))
        assert y[0].equal(y[1]) == (outer == "same")
        assert y[:, 0].equal(y[:, 1]) == (inner == "same")


def test_only_an_op_without_a_rule_loops_and_the_trace_shows_it():
    x = minitorch.rand(5, 3)
    with minitorch.profiler.trace() as events:
        found = vmap(lambda row: row.sin().nextafter(row).sum())(x)
    ran = [event.op for event in events if event.kernel != "vmap_loop"]
    assert [event.op for event in events if event.kernel == "vmap_loop"] == ["nextafter"]
    assert [ran.count(op) for op in ("sin", "nextafter", "sum")] == [1, 5, 1]
    assert found.equal(x.sin().nextafter(x).sum(1))


def test_linearize_runs_its_function_once():
    x, v, runs = minitorch.rand(3), minitorch.rand(3), []
    output, push = linearize(lambda y: runs.append(1) or curved(y), x)
    minitorch.testing.assert_close((output, push(v)), jvp(curved, (x,), (v,)))
    assert runs == [1]


def test_nothing_waits_for_the_garbage_collector():
    storages = []

    def loss(x):
        y = written(x).exp()
        storages.append(weakref.ref(y))
        return y.sum()

    gc.disable()
    try:
        for transform in (grad, minitorch.func.hessian):
            vmap(transform(loss))(minitorch.rand(2, 3))
        assert [held() for held in storages] == [None, None]
    finally:
        gc.enable()
