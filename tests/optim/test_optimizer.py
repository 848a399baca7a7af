"""What all optimizers share: groups, hooks, closures, subclasses and errors."""

import copy
import pickle

import pytest
import torch
from oracle import assert_same, check_raises

import minitorch
from minitorch import optim


def leaf(lib=minitorch):
    p = lib.tensor([1.0, 2.0], requires_grad=True)
    p.grad = lib.tensor([0.5, -1.0])
    return p


def agree(run):
    assert_same(run(minitorch), run(torch))


def test_a_users_subclass():
    def run(lib):
        class Sign(lib.optim.Optimizer):
            def __init__(self, params, lr=0.1):
                super().__init__(params, {"lr": lr})

            @lib.no_grad()
            def step(self, closure=None):
                for group in self.param_groups:
                    for p in group["params"]:
                        self.state[p].setdefault("seen", []).append(p.grad.clone())
                        self.state[p]["count"] = len(self.state[p]["seen"])
                        p -= group["lr"] * p.grad.sign()

        p = leaf(lib)
        first, second = Sign([p]), Sign([p], lr=5)
        first.step()
        second.load_state_dict(first.state_dict())
        second.step()
        return p, second.state_dict(), repr(second)

    agree(run)


def test_groups_with_names_and_their_own_options():
    def run(lib):
        a, b = leaf(lib), leaf(lib)
        optimizer = lib.optim.SGD([("a", a)], lr=0.1, momentum=0.5)
        optimizer.step()
        optimizer.add_param_group({"params": [("b", b)], "lr": 1.0, "note": "late"})
        optimizer.param_groups[0]["lr"] = 0.3
        optimizer.step()
        return a, b, repr(optimizer)

    agree(run)


def test_a_parameter_listed_twice_is_updated_twice():
    def run(lib):
        p = leaf(lib)
        with pytest.warns(UserWarning, match="duplicate"):
            optimizer = lib.optim.Adam([p, p], lr=0.1)
        optimizer.step()
        return p, optimizer.state[p]

    agree(run)


def test_a_group_of_mixed_dtypes():
    def run(lib):
        params = [
            lib.ones(3, dtype=d, requires_grad=True) for d in (lib.half, lib.double, lib.float)
        ]
        sum(p.sum() for p in params).backward()
        lib.optim.Adam(params, lr=0.1).step()
        return params

    agree(run)


def test_a_closure_runs_with_grad_enabled():
    def run(lib):
        p = leaf(lib)
        optimizer = lib.optim.SGD([p], lr=0.1)

        def closure():
            optimizer.zero_grad()
            loss = (p * p).sum()
            loss.backward()
            return loss

        with lib.no_grad():
            return optimizer.step(closure), p

    agree(run)


def test_zero_grad():
    p = leaf()
    optimizer, gradient = optim.SGD([p]), p.grad
    optimizer.zero_grad(set_to_none=False)
    assert p.grad is gradient and gradient.tolist() == [0, 0]
    optimizer.zero_grad()
    assert p.grad is None


def test_hooks_run_once_around_a_step_and_can_replace_its_arguments():
    class Child(optim.SGD):
        def step(self, closure=None):
            return super().step(closure)

    optimizer, calls = Child([leaf()]), []
    pre = optimizer.register_step_pre_hook(lambda o, args, _: (args, {"closure": lambda: 7}))
    optimizer.register_step_post_hook(lambda o, args, kwargs: calls.append(list(kwargs)))
    assert optimizer.step() == 7
    pre.remove()
    assert optimizer.step() is None
    assert calls == [["closure"], []]


def test_hooks_reach_a_mixins_step():
    class Idle:
        def step(self):
            return 1

    class Mixed(Idle, optim.SGD):
        pass

    optimizer, calls = Mixed([leaf()]), []
    optimizer.register_step_post_hook(lambda *_: calls.append("post"))
    assert (optimizer.step(), calls) == (1, ["post"])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda o: pickle.loads(pickle.dumps(o))])
def test_copies_go_on_alike(duplicate):
    original = optim.AdamW([leaf()], lr=0.1)
    original.register_step_post_hook(lambda *_: None)
    original.step()
    twin = duplicate(original)
    (p,), (q,) = original.param_groups[0]["params"], twin.param_groups[0]["params"]
    q.grad = p.grad.clone()
    original.step()
    twin.step()
    assert p is not q and p.tolist() == q.tolist()


def test_loading_copies_casts_and_fills_in_an_old_checkpoint():
    p, moments = leaf(), minitorch.ones(2, dtype=minitorch.float64)
    optimizer = optim.Adam([p])
    state = {9: {"step": 3, "exp_avg": moments, "exp_avg_sq": moments}}
    optimizer.load_state_dict({"state": state, "param_groups": [{"lr": 0.5, "params": [9]}]})
    optimizer.step()
    assert optimizer.state[p]["step"].item() == 4
    assert optimizer.state[p]["exp_avg"].dtype is minitorch.float32
    assert moments.tolist() == [1, 1]


def test_a_step_invalidates_a_graph_that_saved_the_parameter():
    p = leaf()
    loss = (p * p).sum()
    optim.SGD([p]).step()
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.parametrize(
    "misuse",
    [
        lambda t, p: t.optim.SGD(p),
        lambda t, p: t.optim.SGD([]),
        lambda t, p: t.optim.SGD([1.0]),
        lambda t, p: t.optim.SGD([p * 2]),
        lambda t, p: t.optim.SGD([{"params": {p}}]),
        lambda t, p: t.optim.SGD([{"params": p}, {"params": p}]),
        lambda t, p: t.optim.SGD([("p", p), leaf(t)]),
        lambda t, p: t.optim.SGD([p], lr=-1),
        lambda t, p: t.optim.SGD([p], lr=t.ones(2)),
        lambda t, p: t.optim.SGD([p], nesterov=True),
        lambda t, p: t.optim.SGD([p]).add_param_group([p]),
        lambda t, p: t.optim.SGD([p]).load_state_dict(t.optim.SGD([p, leaf(t)]).state_dict()),
        lambda t, p: t.optim.Adam([p], betas=(0.9, 1.0)),
        lambda t, p: t.optim.AdamW([p], weight_decay=-1),
        lambda t, p: t.optim.Adadelta([p], rho=2),
        lambda t, p: t.optim.RMSprop([p], eps=float("nan")),
        lambda t, p: t.optim.SparseAdam([p], lr=0),
        lambda t, p: t.optim.SparseAdam([leaf(t)]).step(),
        lambda t, p: t.optim.LBFGS([{"params": p}, {"params": leaf(t)}]),
    ],
)
def test_errors(misuse):
    check_raises(misuse, (2,), grad=True)


def test_differentiable_steps_are_refused():
    with pytest.raises(NotImplementedError, match="differentiable"):
        optim.Adam([leaf()], differentiable=True)


def test_zero_grad_fills_a_gradient_that_is_a_view():
    parameter, bucket = minitorch.zeros(2, requires_grad=True), minitorch.ones(3)
    parameter.grad = bucket[:2]
    minitorch.optim.SGD([parameter]).zero_grad(set_to_none=False)
    assert bucket.tolist() == [0, 0, 1]
