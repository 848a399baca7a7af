"""Hooks around a module's forward, its backward and its state dict."""

import copy

import pytest
from oracle import check, check_raises


def mixer(t):
    class Mixer(t.nn.Module):
        def forward(self, x, y=1.0, shift=0.0):
            return x * y + shift, x.sin()

    return Mixer()


def test_forward_hooks_change_arguments_and_results_in_order():
    def run(t, x):
        module = mixer(t)
        module.register_forward_pre_hook(lambda m, args: args[0] * 2)
        module.register_forward_pre_hook(lambda m, args: (args[0] + 1, 3.0), prepend=True)
        module.register_forward_pre_hook(lambda m, a, k: (a, {**k, "y": 4.0}), with_kwargs=True)
        module.register_forward_hook(lambda m, args, out: out[0] * args[0])
        with module.register_forward_hook(
            lambda m, args, kwargs, out: (out[1] - kwargs["shift"],), with_kwargs=True, prepend=True
        ):
            first = module(x, shift=0.5)
        return first, module(x), copy.deepcopy(module)(x)

    check(run, (3,))


def test_always_call_and_a_hook_that_removes_itself():
    def run(t):
        module, log = mixer(t), []
        module.register_forward_hook(lambda m, args, out: log.append("usual"))
        module.register_forward_hook(lambda m, a, out: log.append(out is None), always_call=True)
        handle = module.register_forward_pre_hook(
            lambda *_: (log.append("once"), handle.remove())[0]
        )
        with pytest.raises(TypeError):
            module(None)
        module(t.ones(1))
        return log

    check(run)


@pytest.mark.parametrize("used", [[0], [0, 1]])
def test_backward_hooks_see_and_change_gradients(used):
    def run(t, x, y):
        module, log = mixer(t), []
        module.register_full_backward_pre_hook(lambda m, out: (out[0] * 3, out[1]))
        module.register_full_backward_hook(lambda m, into, out: log.append((into, out)))
        module.register_full_backward_hook(
            lambda m, into, _: (into[0] + 1, *into[1:]), prepend=True
        )
        outputs = module(x, y.detach(), 2.0)
        sum(outputs[index] * y for index in used).sum().backward()
        with t.no_grad():
            assert not module(x)[0].requires_grad
        return log, x.grad

    check(run, (3,), (3,))


@pytest.mark.parametrize("register", ["register_full_backward_hook", "register_backward_hook"])
def test_backward_hooks_in_a_network(register):
    def run(t, x):
        model = t.nn.Sequential(t.nn.Conv2d(2, 20, 2), t.nn.ReLU(), t.nn.Conv2d(20, 1, 2))
        log = []
        getattr(model[0], register)(lambda m, into, out: log.append((into[0], out)))
        getattr(model[1], register)(lambda m, into, out: (into[0].clamp(min=0),))
        model(x).square().sum().backward()
        return log, [parameter.grad for parameter in model.parameters()]

    check(run, (2, 2, 4, 4), grad=False)


def test_the_output_of_a_hooked_layer_may_not_change_in_place():
    def run(t, x):
        linear = t.nn.Linear(3, 4)
        linear.register_full_backward_hook(lambda module, into, out: None)
        linear(x).relu_()

    check_raises(run, (5, 3))


def test_state_dict_hooks():
    def run(t):
        model, log = t.nn.Sequential(t.nn.Linear(2, 2)), []

        def rename(module, state, prefix, metadata):
            state[prefix + "offset"] = state.pop(prefix + "bias")

        def restore(module, state, prefix, *rest):
            state[prefix + "bias"] = state[prefix + "offset"] + 1

        model[0].register_state_dict_pre_hook(lambda m, prefix, keep: log.append((prefix, keep)))
        model[0].register_state_dict_post_hook(rename)
        model[0].register_load_state_dict_pre_hook(restore)
        model.register_load_state_dict_post_hook(lambda m, keys: keys.unexpected_keys.clear())
        state = copy.deepcopy(model.state_dict())
        model.load_state_dict(state)
        return log, state, model[0].bias

    check(run)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda m: m.register_forward_pre_hook(lambda m, args, kwargs: args, with_kwargs=True),
        lambda m: m.register_full_backward_hook(lambda m, into, out: into * 2),
        lambda m: m.register_full_backward_pre_hook(lambda m, out: ()),
        lambda m: (m.register_full_backward_hook(print), m.register_backward_hook(print)),
        lambda m: (m.register_full_backward_hook(print), setattr(m, "inplace", True)),
    ],
)
def test_mistakes(prepare):
    def run(t, x):
        relu = t.nn.ReLU()
        prepare(relu)
        relu(x * 2).sum().backward()

    check_raises(run, (3,), grad=True)
