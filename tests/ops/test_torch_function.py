"""`__torch_function__`, on subclasses of Tensor, on other classes and on modes."""

import copy
import io
import operator
import pickle
import threading

import numpy as np
import pytest
import torch
from oracle import check, check_raises

import minitorch as mt


class Tagged(mt.Tensor):
    pass


class Hostile(mt.Tensor):
    """It allows products, and nothing that our own code might want of it."""

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        assert func is mt.Tensor.mul, func
        return super().__torch_function__(func, types, args, kwargs)


def subclass(t, name="Sub", base=None, **members):
    return type(name, (base or t.Tensor,), members)


def recorder(t):
    class Recorder(t.overrides.TorchFunctionMode):
        def __init__(self):
            self.calls = []

        def __torch_function__(self, func, types, args=(), kwargs=None):
            self.calls.append(t.overrides.resolve_name(func))
            return func(*args, **kwargs or {})

    return Recorder()


def classes(value):
    if isinstance(value, list | tuple):
        return [classes(item) for item in value]
    return type(value).__name__


def agree(program):
    assert program(mt) == program(torch)


EXPRESSIONS = """
x + 1; 2 - x; plain * x; x @ x; -x; x > 0; x[0]; plain[x[0].long()]; x.T; x.mT; x.data; x.detach()
x.sum(); x.max(0); x.sort(); x.split(1); list(x); x.clone(); x.to(t.float64); x.new_zeros(2)
x.new_tensor([1]); t.cat([plain, x]); t.stack((x, x)); t.where(x > 0, plain, 1); t.zeros_like(x)
t.add(plain, other=x); t.einsum('ij,jk', plain, x); t.linalg.norm(x); F.relu(x); F.linear(plain, x)
F.mse_loss(plain, x); F.max_pool1d(x[None], 2); F.conv1d(x[None], plain[None]); plain.add_(x)
t.tensor(x); t.as_tensor(x); plain.new_tensor(x); t.tensor([x[0, 0], x[0, 1]]); t.Tensor(x)
type(x)(plain); x.as_subclass(t.Tensor); copy.copy(x); x.tolist(); x.shape
x == None; x + np.ones(2); t.nn.LSTM(2, 2)(x); t.nn.Linear(2, 2)(x); t.nn.Buffer(x)
t.nn.Parameter(plain) * 2; t.nn.Parameter(plain) * x; t.nn.Parameter(x); t.nn.Parameter(x) + 1
""".strip()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("expression", EXPRESSIONS.replace("\n", "; ").split("; "))
def test_results_have_the_class_that_pytorchs_have(expression):
    def program(t):
        names = {"t": t, "F": t.nn.functional, "np": np, "copy": copy, "plain": t.ones(2, 2)}
        names["x"] = t.ones(2, 2).as_subclass(subclass(t))
        return [classes(eval(expression, names)) for _ in range(3)]  # the third would be replayed

    agree(program)


def test_values_gradients_and_text_pass_through_a_subclass():
    def program(t, x, w):
        y = t.nn.functional.linear(x.as_subclass(subclass(t)), w) + 1
        y[0] *= 2
        return y.softmax(1).as_subclass(t.Tensor), repr(y * 0 + 1)

    check(program, (2, 3), (4, 3))


@pytest.mark.parametrize("layout", ["to_opaque", "to_sparse"])
def test_a_subclass_survives_other_layouts(layout):
    x = mt.eye(2, requires_grad=True)
    y = getattr(x.as_subclass(Tagged), layout)() * 2
    y.to_dense().sum().backward()
    assert type(y) is Tagged and y.layout is not mt.strided and x.grad.diag().tolist() == [2, 2]


def test_a_subclass_comes_before_its_base_and_strangers_are_refused():
    def program(t):
        base = subclass(t, "Base")
        x, y = t.ones(1).as_subclass(base), t.ones(1).as_subclass(subclass(t, base=base))
        return classes([x + y, y + x, t.cat([x, y])])

    agree(program)
    for call in (operator.add, operator.mul, lambda x, y: x.add(y)):
        check_raises(lambda t, f=call: f(*(t.ones(1).as_subclass(subclass(t, n)) for n in "AB")))


def test_any_class_can_handle_the_functions_that_it_knows():
    def program(t):
        class Duck:
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                known = (t.add, t.cat, t.nn.functional.linear, t.Tensor.mul, t.linalg.det)
                if func not in known:
                    return NotImplemented
                return known.index(func), classes(args), sorted(kwargs or ()), types == (cls,)

            def __rsub__(self, other):
                return "reflected"

        x, duck = t.ones(2), Duck()
        with pytest.raises(TypeError, match="NotImplemented"):
            t.mul(x, duck)
        found = [t.add(x, duck, alpha=2), t.cat([x, duck]), t.nn.functional.linear(x, duck)]
        return [*found, x * duck, t.linalg.det(duck), x - duck]

    agree(program)


def test_a_mode_sees_each_call_once_and_nothing_inside_it():
    def program(t):
        x = t.ones(2, 2, requires_grad=True)
        mode = recorder(t)
        for _ in range(3):
            with mode:
                y = t.nn.functional.layer_norm(2 * x.T / 3 + t.tensor([1.0, 2.0]), (2,))
                y += t.linalg.norm(x + t.eye(2))
                repr(y[0])
                t.autograd.grad(y.var(), x, retain_graph=True)
                t.logsumexp(y, (0, 1)).backward()
        return [name for name in mode.calls if name and "autograd" not in name], len(mode.calls)

    agree(program)


def test_modes_nest_and_come_before_subclasses():
    def program(t):
        order = []

        class Named(t.overrides.TorchFunctionMode):
            def __init__(self, name):
                self.name = name

            def __torch_function__(self, func, types, args=(), kwargs=None):
                order.append(self.name)
                return func(*args, **kwargs or {})

        x = t.ones(1).as_subclass(subclass(t))
        with Named("outer"), Named("inner"):
            y = x.exp()
            with t._C.DisableTorchFunctionSubclass():
                z = x.exp()
            with t._C.DisableTorchFunction():
                x.exp()
        return order, classes([y, z])

    agree(program)


def test_a_mode_outlasts_an_error_and_belongs_to_its_thread():
    with recorder(mt) as mode:
        with pytest.raises(RuntimeError):
            mt.zeros(-1)
        thread = threading.Thread(target=mt.eye, args=(2,))
        thread.start()
        thread.join()
        mt.ones(1)
    mt.arange(2)
    assert mode.calls == ["torch.zeros", "torch.ones"]


def test_a_users_function_joins_the_protocol():
    def program(t):
        def double(x):
            if t.overrides.has_torch_function((x,)):
                return t.overrides.handle_torch_function(double, (x,), x)
            return x * 2

        @t.overrides.wrap_torch_function(lambda x: (x,))
        def triple(x):
            return x * 3

        seen = []

        def spy(cls, func, types, args=(), kwargs=None):
            seen.append(func.__name__)
            return super(cls, cls).__torch_function__(func, types, args, kwargs)

        x = t.ones(1).as_subclass(subclass(t, __torch_function__=classmethod(spy)))
        off = subclass(t, __torch_function__=t._C._disabled_torch_function_impl)
        values = [t.ones(1), t.nn.Parameter(t.ones(1)), x, t.ones(1).as_subclass(off)]
        tests = [t.overrides.has_torch_function_unary, t.overrides.is_tensor_like]
        answers = [test(value) for test in tests for value in (*values, 1)]
        return answers, classes([f(value) for f in (double, triple) for value in values]), seen

    agree(program)


def test_a_parameter_of_a_subclass_trains_and_keeps_its_class():
    def program(t):
        layer = t.nn.Linear(2, 1, bias=False)
        layer.weight = t.nn.Parameter(t.ones(1, 2).as_subclass(subclass(t)))
        optimizer = t.optim.Adam(layer.parameters(), lr=0.25)
        for _ in range(3):
            optimizer.zero_grad()
            layer(t.ones(2)).sum().backward()
            optimizer.step()
        weight = layer.double().weight
        return repr(weight), isinstance(weight, t.nn.Parameter), classes(weight.grad)

    agree(program)


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def saved(value):
    mt.save(value, file := io.BytesIO())
    file.seek(0)
    return mt.load(file, weights_only=False)


@pytest.mark.parametrize("duplicate", [saved, copy.copy, pickled])
def test_storing_asks_neither_subclass_nor_mode(duplicate):
    x = mt.arange(3.0).as_subclass(Hostile)
    with recorder(mt) as mode:
        twin = duplicate(x)
    assert type(twin) is Hostile and twin.as_subclass(mt.Tensor).tolist() == [0, 1, 2]
    assert mode.calls == []


@pytest.mark.parametrize("duplicate", [saved, copy.deepcopy])
def test_a_copy_of_a_marked_parameter_is_one(duplicate):
    twin = duplicate(mt.nn.Parameter(mt.ones(2).as_subclass(Tagged)))
    assert type(twin) is Tagged and isinstance(twin, mt.nn.Parameter) and twin.requires_grad


@pytest.mark.parametrize("create_graph", [False, True])
def test_backward_does_not_ask_a_subclass(create_graph):
    class Pass(mt.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, grad: grad.as_subclass(Hostile))

    leaf = mt.Tensor._make_subclass(Hostile, mt.full((2,), 3.0), True)
    hooked = (leaf * leaf).as_subclass(mt.Tensor) * 2
    hooked.register_hook(lambda grad: grad.as_subclass(Hostile))
    loss = Pass.apply(hooked * 5) * 1
    mt.autograd.backward(loss, create_graph=create_graph, grad_tensors=mt.ones(2))
    assert type(leaf.grad) is mt.Tensor and leaf.grad.tolist() == [60, 60]


def test_a_function_keeps_the_class_of_what_it_passes_on():
    def program(t):
        class Same(t.autograd.Function):
            forward = staticmethod(lambda ctx, x: x)

        x = t.ones(1, requires_grad=True)
        return classes([Same.apply(x.as_subclass(subclass(t))), Same.apply(t.nn.Parameter(x))])

    agree(program)


def test_a_subclasss_own_methods_change_no_op_and_no_replay():
    class Odd(mt.Tensor):
        def reshape(self, *shape):
            return mt.zeros(1)

        def __mul__(self, other):
            return "theirs"

        ndim = property(lambda self: 9)

    plain = mt.ones(5, 7)
    x = plain.as_subclass(Odd)
    for value in (x, x, x, plain):
        assert mt.flatten(value).shape == (35,) and mt.t(value).shape == (7, 5)
        assert mt.rad2deg(value).shape == (5, 7)
    assert (x.reshape(35).shape, x * 2, x.ndim) == ((1,), "theirs", 9)


def test_pytorchs_own_tensors_are_refused_plainly():
    for call in (lambda: mt.add(mt.ones(1), torch.ones(1)), lambda: torch.exp(mt.ones(1))):
        with pytest.raises(TypeError):
            call()
    assert mt.tensor(torch.ones(2)).tolist() == [1, 1]
