"""`jit` and `compile` run eagerly, yet their modules behave as PyTorch's do."""

import copy
import pickle
import threading

import pytest
from oracle import check, check_raises

import minitorch
from minitorch import jit, nn

CONVERTERS = {
    "script": lambda t, model, x: t.jit.script(model),
    "trace": lambda t, model, x: t.jit.trace(model, x),
    "trace of forward": lambda t, model, x: t.jit.trace(model.forward, x),
    "trace_module": lambda t, model, x: t.jit.trace_module(model, {"forward": x}),
}
each_converter = pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)


def model_in(t):
    return t.nn.Sequential(t.nn.Linear(3, 3), t.nn.BatchNorm1d(3)).eval()


@each_converter
def test_the_mode_is_the_twins_own(convert):
    def run(t, x):
        model = model_in(t)
        twin = convert(t, model, x)
        model.train()
        seen = [twin(x), twin.training]
        model.eval()
        twin.train()  # a trace goes on computing as it was recorded
        return seen, twin(x), [m.training for m in (*model.modules(), *twin.modules())]

    check(run, (4, 3), grad=False)


@each_converter
def test_the_tensors_are_shared(convert):
    def run(t, x):
        model = model_in(t)
        twin = convert(t, model, x)
        twin(x).square().sum().backward()
        t.optim.SGD(twin.parameters(), lr=0.1).step()
        stepped = model(x)
        model.load_state_dict(model_in(t).state_dict())
        return stepped, twin(x), twin.state_dict()

    check(run, (4, 3), grad=False)


@each_converter
def test_a_twin_can_be_copied_and_converted(convert):
    def run(t, x):
        twin = convert(t, model_in(t), x)
        return copy.deepcopy(twin).double()(x.double()).float(), twin(x)

    check(run, (4, 3))


@each_converter
def test_hooks_run_once_and_attributes_need_not_be_copyable(convert):
    model, x = nn.Sequential(nn.utils.weight_norm(nn.Linear(3, 3))), minitorch.ones(3)
    model.lock = threading.Lock()
    model[0].register_forward_hook(lambda module, args, output: 2 * output)
    twin = convert(minitorch, model, x)
    model[0].weight_g.data.mul_(3)
    assert twin(x).tolist() == model(x).tolist()


@each_converter
def test_a_hook_on_the_twins_child_runs_for_the_twin_alone(convert):
    model, x, seen = model_in(minitorch), minitorch.ones(2, 3), []
    twin = convert(minitorch, model, x)
    assert pickle.loads(pickle.dumps(twin))(x).tolist() == model(x).tolist()
    twin[0].register_forward_hook(lambda module, args, output: seen.append(output.shape))
    assert twin(x).tolist() == model(x).tolist()
    assert seen == [(2, 3)]


def test_a_scripted_module_has_its_own_attributes():
    class Recorder(nn.Module):
        def __init__(self):
            super().__init__()
            self.seen, self.action = [], self.record

        def record(self, x):
            self.seen.append(x)

        def forward(self, x):
            self.action(x)

    model = Recorder()
    twin = jit.script(model)
    twin(1)
    assert (model.seen, twin.seen) == ([], [1])


@pytest.mark.parametrize("freeze", [jit.freeze, jit.optimize_for_inference])
@each_converter
def test_a_frozen_module_is_constant(convert, freeze):
    model, x = model_in(minitorch), minitorch.randn(4, 3)
    expected = model(x).tolist()
    frozen = freeze(convert(minitorch, model, x))
    model.train()(x)
    model[0].weight.data.add_(1)
    assert frozen.train()(x).tolist() == expected
    assert model[0].weight.requires_grad and not frozen(x).requires_grad


def test_freezing_needs_evaluation_mode():
    check_raises(lambda t: t.jit.freeze(t.jit.script(t.nn.Dropout())))


@pytest.mark.parametrize("prefix", ["", "_orig_mod."])
@pytest.mark.parametrize("nested", [False, True])
def test_a_compiled_model_loads_keys_of_either_form(prefix, nested):
    source, model = model_in(minitorch), minitorch.compile(model_in(minitorch))
    state = source.state_dict(prefix="0." * nested + prefix)
    (nn.Sequential(model) if nested else model).load_state_dict(state)
    assert model[0].weight.tolist() == source[0].weight.tolist()


def test_only_a_compiled_model_loads_compiled_keys():
    model = minitorch.compiler.disable(nn.Linear(2, 2))
    with pytest.raises(RuntimeError, match="Unexpected key"):
        model.load_state_dict(model.state_dict(prefix="_orig_mod."))


def test_a_backend_that_would_never_run_is_refused():
    with pytest.raises(NotImplementedError, match="backend"):
        minitorch.compile(backend=lambda graph, inputs: graph)
