"""Pruning and fusion, against PyTorch."""

import io

import pytest
import torch
import torch.nn.utils.prune
from oracle import assert_same, check, check_raises

import minitorch

METHODS = {
    "identity": lambda t, p, m: p.identity(m, "weight"),
    "l1": lambda t, p, m: p.l1_unstructured(m, "weight", 0.3),
    "scores": lambda t, p, m: p.l1_unstructured(m, "weight", 7, t.rand(6, 4, 2)),
    "bias": lambda t, p, m: p.l1_unstructured(m, "bias", 1),
    "random": lambda t, p, m: p.random_unstructured(m, "weight", 0.25),
    "channels": lambda t, p, m: p.random_structured(m, "weight", 0.4, 0),
    "norms": lambda t, p, m: p.ln_structured(m, "weight", 1, 2, -2),
    "largest": lambda t, p, m: p.ln_structured(m, "weight", 0.5, float("inf"), 0),
    "mask": lambda t, p, m: p.custom_from_mask(m, "weight", t.rand(6, 4, 2) > 0.3),
    "global": lambda t, p, m: p.global_unstructured(
        [(m, "weight"), (m, "bias")], p.L1Unstructured, amount=0.2
    ),
}


@pytest.mark.parametrize("first", ["identity", "random", "channels"])
@pytest.mark.parametrize("second", METHODS)
def test_pruning_twice_training_and_removing(first, second):
    def run(t, x):
        prune, layer = t.nn.utils.prune, t.nn.Conv1d(4, 6, 2)
        optimizer = t.optim.SGD(layer.parameters(), lr=0.1)
        for name in (first, second):
            METHODS[name](t, prune, layer)
            for _ in range(2):
                layer(x).square().mean().backward()
                optimizer.step()
        state = {name: value.clone() for name, value in layer.state_dict().items()}
        hooks = [type(hook).__name__ for hook in layer._forward_pre_hooks.values()]
        original = layer.weight_orig
        prune.remove(layer, "weight")
        return state, hooks, layer.state_dict(), layer.weight is original, prune.is_pruned(layer)

    check(run, (2, 4, 5), grad=False)


def test_a_method_of_the_users_on_a_recurrent_layer():
    def run(t, x):
        class EveryOther(t.nn.utils.prune.BasePruningMethod):
            PRUNING_TYPE = "unstructured"

            def compute_mask(self, t, default_mask):
                mask = default_mask.clone()
                mask.view(-1)[::2] = 0
                return mask

        layer = t.nn.GRU(3, 2)
        for _ in range(2):
            hook = EveryOther.apply(layer, "weight_hh_l0")
        return layer(x), len(hook), EveryOther().prune(x), layer.state_dict()

    check(run, (4, 2, 3))


def test_a_model_that_pytorch_pruned_goes_on_here():
    theirs, file = torch.nn.Conv1d(4, 6, 2), io.BytesIO()
    for name in ("l1", "norms"):
        METHODS[name](torch, torch.nn.utils.prune, theirs)
    torch.save(theirs, file)
    ours = minitorch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for t, layer in ((minitorch, ours), (torch, theirs)):
        METHODS["l1"](t, t.nn.utils.prune, layer)
    assert_same(ours(minitorch.ones(4, 3)), theirs(torch.ones(4, 3)))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda t, p, m: p.l1_unstructured(m, "weight", 7),
        lambda t, p, m: p.l1_unstructured(m, "weight", 1.5),
        lambda t, p, m: p.l1_unstructured(m, "weight", -1),
        lambda t, p, m: p.l1_unstructured(m, "weight", "half"),
        lambda t, p, m: p.l1_unstructured(m, "height", 1),
        lambda t, p, m: p.l1_unstructured(m, "weight", 1, t.ones(3)),
        lambda t, p, m: p.ln_structured(m, "bias", 1, 2, 0),
        lambda t, p, m: p.ln_structured(m, "weight", 1, 2, 2),
        lambda t, p, m: p.custom_from_mask(m, "weight", t.ones(3)),
        lambda t, p, m: p.remove(m, "weight"),
        lambda t, p, m: p.global_unstructured([(m, "weight")], p.LnStructured, amount=1, n=1),
    ],
)
def test_a_mistake_leaves_the_layer_as_it_was(mistake):
    layers = {t: t.nn.Linear(3, 2) for t in (torch, minitorch)}
    check_raises(lambda t: mistake(t, t.nn.utils.prune, layers[t]))
    assert list(layers[minitorch].state_dict()) == ["weight", "bias"]
    assert not minitorch.nn.utils.prune.is_pruned(layers[minitorch])


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("kind", ["Conv1d", "ConvTranspose1d", "Linear"])
def test_fusing_a_batch_norm(kind, bias):
    def run(t, x):
        is_linear = kind == "Linear"
        x, kernel = (x[..., 0], []) if is_linear else (x, [2])
        layer, norm = getattr(t.nn, kind)(4, 3, *kernel, bias=bias), t.nn.BatchNorm1d(3)
        t.nn.init.normal_(norm.weight), t.nn.init.normal_(norm.bias), norm(layer(x))
        layer.eval(), norm.eval()
        if is_linear:
            fused = t.nn.utils.fuse_linear_bn_eval(layer, norm)
        else:
            fused = t.nn.utils.fuse_conv_bn_eval(layer, norm, transpose="Trans" in kind)
        assert fused(x).allclose(norm(layer(x)), atol=1e-5)
        return list(fused.parameters())

    check(run, (5, 4, 3), grad=False)


def test_fusion_needs_evaluation_mode():
    check_raises(lambda t: t.nn.utils.fuse_conv_bn_eval(t.nn.Conv1d(2, 2, 1), t.nn.BatchNorm1d(2)))


def test_converting_the_weights_of_convolutions_alone():
    def run(t):
        model = t.nn.Sequential(t.nn.Conv2d(2, 3, 2), t.nn.Conv3d(2, 3, 2))
        t.nn.utils.convert_conv2d_weight_memory_format(model, t.channels_last)
        return [parameter.stride() for parameter in model.parameters()]

    check(run)
