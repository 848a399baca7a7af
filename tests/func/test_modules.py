import pytest
from oracle import check, check_raises

import minitorch
from minitorch.func import functional_call


def conv_net(nn):
    return nn.Sequential(
        nn.Conv2d(4, 18, 3, padding=1),
        nn.GroupNorm(3, 18),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(18, 6, 2, groups=2),
        nn.BatchNorm2d(6).eval(),
        nn.ConvTranspose2d(6, 2, 2, stride=2),
        nn.InstanceNorm2d(2, affine=True),
        nn.Flatten(),
        nn.Linear(32, 3),
    )


def transformer(nn):
    layer = nn.TransformerEncoderLayer(6, 2, 8, dropout=0.0, batch_first=True)
    return nn.Sequential(nn.Flatten(1, 2), layer, nn.Flatten(), nn.Linear(144, 3))


def weights_of(model):
    return {name: parameter.detach() for name, parameter in model.named_parameters()}


def joined(t, gradients):
    """Some are zero but for rounding, so they are compared on one scale."""
    return t.cat([gradient.flatten(1) for gradient in gradients.values()], 1)


each_model = pytest.mark.parametrize("make", [conv_net, transformer])


@each_model
@pytest.mark.parametrize("images_in_a_sample", [1, 2])
def test_per_sample_gradients(make, images_in_a_sample):
    def use(t, x):
        model = make(t.nn)

        def loss(weights, images, labels):
            scores = t.func.functional_call(model, weights, images)
            return t.nn.functional.cross_entropy(scores, labels)

        labels = t.arange(3 * images_in_a_sample).view(3, -1) % 3
        return joined(t, t.vmap(t.func.grad(loss), (None, 0, 0))(weights_of(model), x, labels))

    with minitorch.profiler.trace() as events:
        check(use, (3, images_in_a_sample, 4, 6, 6), grad=False)
    assert events and "vmap_loop" not in {event.kernel for event in events}


@each_model
@pytest.mark.parametrize("in_dim", [None, 0])
def test_an_ensemble_trains_by_backward(make, in_dim):
    def use(t, x):
        models = [make(t.nn) for _ in range(2)]
        state, base = t.func.stack_module_state(models), make(t.nn).to("meta")
        call = t.vmap(lambda state, x: t.func.functional_call(base, state, x), (0, in_dim))
        scores = call(state, x[0] if in_dim is None else x)
        scores.sin().sum().backward()
        return scores.detach(), joined(t, {name: p.grad for name, p in state[0].items()})

    check(use, (2, 3, 4, 6, 6), grad=False)


def test_tangents_of_parameters():
    def use(t, x):
        model = conv_net(t.nn)
        weights = weights_of(model)
        tangents = {name: weight.cos() for name, weight in weights.items()}
        return t.func.jvp(lambda w: t.func.functional_call(model, w, x), (weights,), (tangents,))

    check(use, (2, 4, 6, 6), grad=False)


def test_each_model_keeps_its_own_running_statistics():
    def use(t, x):
        models = [t.nn.BatchNorm1d(3) for _ in range(2)]
        state = t.func.stack_module_state(models)
        output = t.vmap(lambda state, x: t.func.functional_call(models[0], state, x))(state, x)
        without = t.func.replace_all_batch_norm_modules_(t.nn.Sequential(models[1]))
        return output, state[1], models[0].running_mean, t.vmap(without)(x)

    check(use, (2, 5, 3))


def test_a_recurrent_layer_and_an_embedding_agree_with_a_loop():
    minitorch.manual_seed(0)
    model = minitorch.nn.Sequential(minitorch.nn.Embedding(5, 3, 0), minitorch.nn.LSTM(3, 4))
    texts = minitorch.randint(5, (3, 6))

    def loss(weights, text):
        return functional_call(model, weights, text)[0].sum()

    found = minitorch.vmap(minitorch.func.grad(loss), (None, 0))(weights_of(model), texts)
    for index, text in enumerate(texts):
        expected = minitorch.autograd.grad(model(text)[0].sum(), model.parameters())
        minitorch.testing.assert_close([each[index] for each in found.values()], expected)


def tied(t):
    model = t.nn.Sequential(t.nn.Linear(3, 3), t.nn.Linear(3, 3))
    model[1].weight = model[0].weight
    return model


@pytest.mark.parametrize("tie_weights", [True, False])
def test_tied_weights(tie_weights):
    check(
        lambda t, x, w: t.func.functional_call(
            tied(t), {"0.weight": w}, x, tie_weights=tie_weights
        ),
        (2, 3),
        (3, 3),
    )


@pytest.mark.parametrize(
    "misuse",
    [
        lambda t, x: t.func.functional_call(tied(t), {"0.weight": x, "1.weight": x + 1}, x),
        lambda t, x: t.func.functional_call(tied(t), {"0.weight": x}, x, strict=True),
        lambda t, x: t.func.functional_call(tied(t), [{"0.weight": x}, {"0.weight": x}], x),
        lambda t, x: t.func.functional_call(tied(t), {"0.weight": 1.0}, x),
        lambda t, x: t.func.functional_call(tied(t), {"7.weight": x}, x),
        lambda t, x: t.func.functional_call(tied(t), x, x),
        lambda t, x: t.func.stack_module_state([]),
        lambda t, x: t.func.stack_module_state([tied(t), tied(t).eval()]),
    ],
)
def test_misuse_raises_as_in_pytorch(misuse):
    check_raises(misuse, (3, 3))


def test_the_module_gets_its_own_back_and_the_dict_what_it_assigned():
    class Counter(minitorch.nn.Linear):
        def forward(self, x):
            self.count = self.count + self.step
            return super().forward(x)

    model = Counter(2, 2)
    model.register_buffer("count", minitorch.tensor(0))
    own = model.state_dict(keep_vars=True)
    state = {"weight": minitorch.eye(2), "count": minitorch.tensor(5), "step": minitorch.tensor(2)}
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        minitorch.nn.utils.stateless.functional_call(model, state, minitorch.ones(3))
    assert state["count"] == 7 and not hasattr(model, "step")
    assert all(own[name] is x for name, x in model.state_dict(keep_vars=True).items())
