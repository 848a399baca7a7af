"""Module's members, state dicts, conversions and copies, and the containers."""

import copy
import gc
import io
import pickle
import weakref
from collections import OrderedDict

import pytest
import torch
from oracle import assert_same, check, check_raises, through_convolution

import minitorch
from minitorch import nn


def model_in(t):
    """It has a tied weight, a shared child, empty slots and both kinds of buffer."""
    model = t.nn.Module()
    model.scale = t.nn.Parameter(t.randn(2))
    model.body = t.nn.Sequential(t.nn.Conv2d(2, 3, 2), t.nn.BatchNorm2d(3))
    model.first, model.second = t.nn.Linear(3, 3), t.nn.Linear(3, 3, bias=False)
    model.second.weight = model.first.weight
    model.again = model.first
    model.add_module("nothing", None)
    model.register_buffer("steps", t.arange(3))
    model.mask = t.nn.Buffer(t.ones(2), persistent=False)
    model.note = t.zeros(1)
    return model


def summary(model):
    return (
        repr(model),
        model.state_dict(),
        model.state_dict()._metadata,
        [(name, p, p.requires_grad) for name, p in model.named_parameters()],
        list(model.named_buffers()),
        [(name, module.training) for name, module in model.named_modules()],
        [name for name, _ in model.named_children()],
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda t, m: None,
        lambda t, m: m.eval().body.train(),
        lambda t, m: m.body.requires_grad_(False),
        lambda t, m: m.double(),
        lambda t, m: m.half().float(),
        lambda t, m: m.to("cpu", t.bfloat16, non_blocking=True),
        lambda t, m: m.to(t.zeros(1).double()).cpu(),
        lambda t, m: m.first.type(t.float64),
        lambda t, m: setattr(m, "scale", None),
        lambda t, m: setattr(m, "first", None),
        lambda t, m: setattr(m, "steps", t.nn.ReLU()),
        lambda t, m: setattr(m, "note", t.nn.Parameter(m.note)),
        lambda t, m: setattr(m, "mask", t.nn.Parameter(m.mask)),
        lambda t, m: setattr(m, "mask", m.mask * 2),
        lambda t, m: setattr(m, "steps", m.steps + 1),
        lambda t, m: [delattr(m, name) for name in ("scale", "body", "mask", "note")],
        lambda t, m: m.set_submodule("body.1", t.nn.Tanh()),
        lambda t, m: m.get_parameter("body.0.bias").data.fill_(2),
        lambda t, m: m.get_buffer("body.1.running_var").fill_(2),
    ],
)
def test_change(change):
    def run(t):
        model = model_in(t)
        change(t, model)
        return summary(model)

    check(run)


def test_walks():
    def run(t):
        model, visited = model_in(t), []
        model.apply(lambda module: visited.append(type(module).__name__))
        return (
            visited,
            list(model.named_parameters("net", remove_duplicate=False)),
            list(model.parameters(recurse=False)),
            list(model.buffers()),
            [name for name, _ in model.named_modules(prefix="net", remove_duplicate=False)],
            list(model.state_dict(prefix="net.")),
            [x.requires_grad for keep in (0, 1) for x in model.state_dict(keep_vars=keep).values()],
        )

    check(run)


def test_editing_the_registries_edits_the_attributes():
    model, relu = model_in(minitorch), nn.ReLU()
    model._modules["first"] = relu
    model._buffers.update(steps=None)
    model._parameters.pop("scale")
    assert (model.first, model.steps, hasattr(model, "scale")) == (relu, None, False)
    model._modules = OrderedDict(only=relu)
    assert model.only is relu
    assert not hasattr(model, "body")
    assert nn.Module.__getattr__(model, "only") is relu


def test_a_model_is_freed_without_the_collector():
    gc.disable()
    try:
        weight = weakref.ref(model_in(minitorch).first.weight)
        assert weight() is None
    finally:
        gc.enable()


def test_conversion_keeps_parameters_and_converts_gradients():
    def run(t, x):
        conv = t.nn.Conv2d(2, 3, 2)
        weight = conv.weight
        weight.grad = t.rand_like(weight)
        conv.to(dtype=t.float64, memory_format=t.channels_last)
        conv(x.double()).sum().backward()
        assert conv.weight is weight
        found = [weight.stride(), weight.grad.stride(), weight.grad.clone()]
        conv.zero_grad(set_to_none=False)
        found.append(weight.grad)
        conv.zero_grad()
        return found, weight.grad

    check(run, (1, 2, 4, 4), grad=False)


def test_parameter_is_plain_and_shares_memory():
    data = through_convolution(minitorch, minitorch.ones(1, 20, 3, 3))
    parameter = nn.Parameter(data)
    assert (parameter.format, parameter.is_leaf, parameter.data_ptr()) == (
        "plain", True, data.data_ptr()
    )  # fmt: skip
    assert type(parameter * 2) is type(parameter.data) is minitorch.Tensor
    check(lambda t: [repr(t.nn.Parameter(t.ones(2), flag)) for flag in (True, False)])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_keep_ties_and_share_nothing(duplicate):
    model = model_in(minitorch).eval()
    twin = duplicate(model)
    assert repr(summary(twin)) == repr(summary(model))
    assert twin.first.weight is twin.second.weight is twin.again._parameters["weight"]
    assert type(twin.scale) is nn.Parameter
    twin.scale.data.zero_()
    twin.first.bias = None
    assert model.scale.all()
    assert (twin.first.bias, type(model.first.bias)) == (None, nn.Parameter)


def test_a_model_pickled_by_pytorch_runs():
    class Out(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, torch.Tensor):
                return [value.detach().numpy(), isinstance(value, torch.nn.Parameter)]

    class In(pickle.Unpickler):
        def persistent_load(self, saved):
            tensor = minitorch.from_numpy(saved[0])
            return nn.Parameter(tensor) if saved[1] else tensor

        def find_class(self, module, name):
            return super().find_class(module.replace("torch.", "minitorch."), name)

    n = torch.nn
    theirs = n.Sequential(
        *(n.ZeroPad2d(1), n.Conv2d(2, 4, 3, padding=1, padding_mode="reflect"), n.BatchNorm2d(4)),
        *(n.ReLU6(), n.MaxPool2d(2), n.Upsample(scale_factor=2), n.ConvTranspose2d(4, 4, 2)),
        *(n.GroupNorm(2, 4), n.ReflectionPad2d(1), n.AdaptiveAvgPool2d(2), n.Flatten()),
        *(n.Dropout(), n.Linear(16, 3), n.LayerNorm(3), n.PReLU(), n.LogSoftmax(1)),
    ).eval()
    file = io.BytesIO()
    Out(file).dump((theirs, n.NLLLoss(torch.rand(3))))
    file.seek(0)
    ours, loss = In(file).load()
    x = minitorch.randn(2, 2, 6, 6)
    assert repr(ours) == repr(theirs)
    assert_same(ours(x), theirs(torch.from_numpy(x.numpy())))
    assert loss(ours(x), minitorch.tensor([0, 2])) > 0


@pytest.mark.parametrize("assign", [False, True])
def test_loading(assign):
    def run(t):
        model, state = model_in(t), model_in(t).double().state_dict()
        scale = model.scale.requires_grad_(False)
        complete = repr(model.load_state_dict(state, assign=assign))
        shared = model.scale.data_ptr() == state["scale"].data_ptr()
        state.update(dict.fromkeys(("mask", "body.2.bias", "first.x", "scale.x"), scale))
        del state["body.0.bias"], state["body.1.num_batches_tracked"]
        keys = model.load_state_dict(state, strict=False)
        return complete, shared, model.scale is scale, repr(keys), summary(model)

    check(run)


def test_loading_a_plain_dict_without_batch_counts():
    def run(t):
        state = {k: v for k, v in model_in(t).state_dict().items() if "batches" not in k}
        return repr(model_in(t).load_state_dict(state)), list(state)

    check(run)


def test_loading_reports_every_fault():
    state = {"weight": minitorch.zeros(3, 2), "gain": minitorch.zeros(1)}
    faults = r'Missing.*"bias".*\s*Unexpected.*"gain".*\s*size mismatch for weight.*\[3, 2\]'
    with pytest.raises(RuntimeError, match=faults):
        nn.Linear(3, 2).load_state_dict(state)


def test_extra_state_and_prefixes():
    def run(t):
        class Counter(t.nn.Module):
            def get_extra_state(self):
                return {"count": self.count}

            def set_extra_state(self, state):
                self.count = state["count"]

        source, target = Counter(), Counter()
        source.count = 3
        state = t.nn.ModuleDict({"module": source}).state_dict()
        t.nn.modules.utils.consume_prefix_in_state_dict_if_present(state, "module.")
        target.load_state_dict(state)
        return state, state._metadata, target.count

    check(run)


@pytest.mark.parametrize("kind", ["Sequential", "ModuleList"])
@pytest.mark.parametrize(
    "use",
    [
        lambda n, s: (s[0], s[-1], s[1:], len(s), list(reversed(s))),
        lambda n, s: s.append(n.Tanh()).extend([n.Tanh(), n.Tanh()]),
        lambda n, s: s.insert(1, n.Tanh()) and None,
        lambda n, s: s.__setitem__(-2, n.Tanh()),
        lambda n, s: s.__delitem__(slice(0, 2)),
        lambda n, s: (s.pop(0), getattr(s, "0"), hasattr(s, "2")),
        lambda n, s: s + s[:1],
    ],
)
def test_sequences(kind, use):
    def run(t):
        layers = [t.nn.Linear(2, 2), t.nn.ReLU(), t.nn.Sequential(t.nn.Sigmoid())]
        sequence = t.nn.Sequential(*layers) if kind == "Sequential" else t.nn.ModuleList(layers)
        return repr(use(t.nn, sequence)), summary(sequence)

    check(run)


def test_named_and_repeated_sequential():
    def run(t, x):
        named = t.nn.Sequential(OrderedDict(fc=t.nn.Linear(2, 2), act=t.nn.Tanh()))
        named[1] = t.nn.Sigmoid()
        return named.fc(x), (2 * named)(x), summary(named[1:])

    check(run, (3, 2))


@pytest.mark.parametrize("kind", ["ModuleDict", "ParameterDict"])
def test_dicts(kind):
    def run(t):
        def value():
            return t.nn.Linear(1, 2) if kind == "ModuleDict" else t.randn(2, 3)

        entries = getattr(t.nn, kind)({"z": value(), "a": value()})
        entries.update([("m", value()), ("b", value())])
        entries["a"] = value()
        del entries["b"]
        seen = [summary(entries), repr(entries.pop("z")), "z" in entries, repr(entries.a)]
        seen += [list(entries), repr(list(entries.items())), repr(list(entries.values()))]
        entries.clear()
        return seen, len(entries), summary(entries)

    check(run)


def test_parameter_list():
    def run(t):
        values = t.nn.ParameterList([t.randn(2, 3), "text"])
        values += [t.nn.Parameter(t.randn(1))]
        values[0] = t.randn(4)
        return summary(values), summary(values[1:]), values[-1], list(values)

    check(run)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda t, m: m(1),
        lambda t, m: m.missing,
        lambda t, m: delattr(m, "missing"),
        lambda t, m: setattr(m, "scale", t.ones(2)),
        lambda t, m: setattr(m, "first", 3),
        lambda t, m: setattr(m, "steps", [1]),
        lambda t, m: setattr(object.__new__(t.nn.Module), "early", m),
        lambda t, m: setattr(object.__new__(t.nn.Module), "early", m.scale),
        lambda t, m: m.register_buffer("note", t.ones(1)),
        lambda t, m: m.register_buffer("a.b", t.ones(1)),
        lambda t, m: m.register_parameter("", m.scale),
        lambda t, m: m.add_module(3, m.first),
        lambda t, m: m.get_submodule("body.0.weight"),
        lambda t, m: m.get_parameter("steps"),
        lambda t, m: m.set_submodule("body.5", m.first, strict=True),
        lambda t, m: m.train("eval"),
        lambda t, m: m.to(t.int64),
        lambda t, m: m.load_state_dict(m),
        lambda t, m: m.load_state_dict({}),
        lambda t, m: m.load_state_dict({"scale": [1.0, 2.0]}, strict=False),
        lambda t, m: m.body[2],
        lambda t, m: t.nn.Sequential([m]),
        lambda t, m: t.nn.ModuleList(m),
        lambda t, m: t.nn.ModuleList([m])(1),
        lambda t, m: t.nn.ModuleDict()["missing"],
        lambda t, m: t.nn.ModuleDict({"keys": m}),
        lambda t, m: t.nn.ParameterList(m.scale),
        lambda t, m: t.nn.Parameter(t.arange(3)),
    ],
)
def test_mistakes(mistake):
    check_raises(lambda t: mistake(t, model_in(t)))
