import pytest
from oracle import check, check_raises


def chain(t, x, w):
    y = x * 2
    return y.mul_(w).add_(x).relu_()


def through_a_view(t, x, w):
    y = x.clone()
    y[1].mul_(w)
    return y


def sibling_views_follow(t, x, w):
    y = x.clone()
    column, row, repeated = y[:, 0], y[1], y[1].expand(2, 4)
    row.add_(w * w)
    return column, row, repeated


def views_follow_their_base(t, x, w):
    y = x.clone()
    flipped = y.t()[1:]
    y.mul_(w)
    return flipped


def a_constant_gains_history(t, x, w):
    y = t.zeros(3, 4, dtype=x.dtype)
    earlier = y[2]
    for i in range(3):
        y[i] = x[i] * w
    return y, earlier


def a_view_of_a_view_of_a_permuted_base(t, x, w):
    y = x.t() * 1
    y[1:].t()[::2].sigmoid_()
    return y * w[:, None]


def tensor_indices(t, x, w):
    y = x.clone()
    y[[0, 2]] = w
    y[y > 0.5] *= 2
    y[:, 1] += x[:, 0]
    return y


def overwritten(t, x, w):
    return (x * w).zero_(), (x * w).fill_(2), (x * 1).copy_(w), (x * 1).masked_fill_(x > 0, 1)


def restrided(t, x, w):
    y = x * w
    y.t_().unsqueeze_(0).mul_(2)
    return y.squeeze_(0)


def a_leaf_that_began_as_a_view(t, x, w):
    leaf = t.arange(12, dtype=x.dtype).view(3, 4).requires_grad_()
    return t.autograd.grad((leaf[1] * w).sum(), leaf, create_graph=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "program",
    [
        chain, through_a_view, sibling_views_follow, views_follow_their_base, tensor_indices,
        a_constant_gains_history, a_view_of_a_view_of_a_permuted_base, overwritten, restrided,
        a_leaf_that_began_as_a_view,
    ],
)  # fmt: skip
def test_in_place_ops_differentiate_as_in_pytorch(program, dtype):
    check(program, (3, 4), (4,), dtype=dtype, twice=True)


def test_a_base_retains_what_reaches_a_written_view():
    def program(t, x):
        base = x * 2
        base.retain_grad()
        row = base[1].sigmoid_()
        (row.square().sum() + base.sum()).backward(retain_graph=True)
        return base.grad.clone(), row

    check(program, (3, 4))


def test_a_hook_stays_with_the_old_value_and_retain_grad_follows_the_tensor():
    def run(t, x):
        y, seen = x * 1, []
        y.register_hook(seen.append)
        y.retain_grad()
        y.mul_(3).sum().backward()
        return seen, y.grad

    check(run, (3,))


def view_from_no_grad(t, x):
    y = x * 1
    with t.no_grad():
        view = y[0]
    view.mul_(2)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda t, x: x.add_(1),
        lambda t, x: x[0].add_(1),
        lambda t, x: x.__setitem__(0, 1),
        lambda t, x: x.t_(),
        lambda t, x: x.exp().mul_(2).sum().backward(),
        lambda t, x: [(y := x * 1).sin().sum(), y[0].zero_()][0].backward(),
        lambda t, x: x[0].detach_(),
        view_from_no_grad,
    ],
)
def test_writes_that_would_falsify_history_raise(mistake):
    check_raises(mistake, (3, 4), grad=True)


def test_a_comparison_in_place_passes_on_no_gradient():
    check(lambda t, x, w: (x * 2).ge_(w.detach()) * x, (3, 4), (4,))


def test_the_second_derivative_of_elu_at_zero_is_zero():
    check(lambda t, x: t.nn.functional.elu(x - x.detach()), (3,), twice=True)
