"""The meta device: shapes, strides and dtypes, with no memory and no random numbers."""

import copy
import io
import pickle
import warnings

import numpy as np
import pytest
import torch
from nn import layer_samples
from oracle import tensors_of
from table.primitive_samples import IMAGE, SAMPLES

import minitorch as mt
from minitorch import nn

HUGE = (2**20, 2**20)


def meta(*shape, t=mt, **options):
    return t.ones(shape, device="meta", **options)


def outline(tensors):
    return [(x.shape, x.dtype, x.requires_grad) for x in tensors]


@pytest.fixture(autouse=True)
def the_default_device_is_put_back():
    yield
    mt.set_default_device(None)


FACTORIES = [
    lambda **k: mt.empty(HUGE, **k),
    lambda **k: mt.zeros(HUGE, **k),
    lambda **k: mt.full(HUGE, 2, **k),
    lambda **k: mt.eye(2**20, **k),
    lambda **k: mt.arange(2**40, **k),
    lambda **k: mt.linspace(0, 1, 2**40, **k),
    lambda **k: mt.logspace(0, 1, 2**40, dtype=mt.int64, **k),
    lambda **k: mt.empty_strided(HUGE, (1, 2**20), **k),
    lambda **k: mt.rand(HUGE, **k),
    lambda **k: mt.randn(HUGE, **k),
    lambda **k: mt.randint(5, HUGE, **k),
    lambda **k: mt.randperm(2**40, **k),
    lambda **k: mt.normal(0, 1, HUGE, **k),
    lambda **k: mt.tensor([[1, 2]], **k),
    lambda **k: mt.tensor(mt.ones(2, device="cpu"), **k),
    lambda **k: mt.as_tensor(np.ones(2), **k),
]


@pytest.mark.parametrize("factory", FACTORIES)
def test_factories_allocate_and_draw_nothing(factory):
    state = mt.get_rng_state()
    for _ in range(3):
        assert factory(device="meta").is_meta
        with mt.device("meta"):
            assert factory().is_meta
    mt.set_default_device("meta")
    assert factory().device == mt.get_default_device() == mt.device("meta")
    assert mt.get_rng_state().equal(state)


def test_blocks_nest_and_end_with_an_exception():
    with pytest.raises(KeyError), mt.device("meta"):
        with mt.device("cpu"):
            assert mt.ones(1).is_cpu
        assert mt.ones(1).is_meta
        raise KeyError
    assert mt.ones(1).is_cpu


LIKE = ["empty_like", "zeros_like", "ones_like", "rand_like", "randn_like"]


@pytest.mark.parametrize("name", LIKE)
def test_like_keeps_the_device_and_the_strides(name):
    like, real = getattr(mt, name), mt.ones(3, 4).t()
    for source in (real, real.to("meta")):
        for device in (None, "cpu", "meta"):
            with mt.device("meta" if source is real else "cpu"):
                result = like(source, device=device)
            assert result.device == mt.device(device or source.device)
            assert (result.shape, result.stride()) == ((4, 3), (1, 4))


def test_new_keeps_the_device():
    for x in (mt.ones(2), meta(2)):
        with mt.device("cpu" if x.is_meta else "meta"):
            made = [x.new_zeros(2), x.new_full((2,), 1), x.new_tensor([1]), x.new(2), x.new([2])]
        assert {y.device for y in made} == {x.device}


def test_the_old_constructors_ignore_the_default_as_in_pytorch():
    with mt.device("meta"):
        assert all(x.is_cpu for x in (mt.Tensor(2), mt.Tensor([2]), mt.LongTensor([2])))


@pytest.mark.parametrize(
    "make",
    [
        lambda t: meta(2, 3, t=t),
        lambda t: meta(t=t),
        lambda t: meta(0, t=t),
        lambda t: meta(2, t=t, dtype=t.int64),
        lambda t: meta(2, t=t, dtype=t.float64, requires_grad=True),
        lambda t: t.nn.Parameter(meta(2, t=t)),
    ],
)
def test_printing(make):
    ours, theirs = make(mt), make(torch)
    assert (repr(ours), f"{ours}", ours.type()) == (repr(theirs), f"{theirs}", theirs.type())
    assert (ours.data_ptr(), ours.get_device()) == (0, -1)


@pytest.mark.parametrize(
    "read",
    [
        lambda t, x: x.item(),
        lambda t, x: x.tolist(),
        lambda t, x: x.numpy(),
        lambda t, x: bool(x),
        lambda t, x: float(x),
        lambda t, x: x.cpu(),
        lambda t, x: x.nonzero(),
        lambda t, x: x.unique(),
        lambda t, x: x[x > 0],
        lambda t, x: x.equal(x),
        lambda t, x: x.to_sparse(),
        lambda t, x: x.pin_memory(),
        lambda t, x: t.ones(1).copy_(x),
        lambda t, x: x + t.ones(1),
        lambda t, x: x.sum() * t.ones(2),
        lambda t, x: x + t.ones(1).long(),
        lambda t, x: t.cat([x, t.ones(1)]),
        lambda t, x: t.cat([x.long(), t.ones(1).long()]),
        lambda t, x: x.masked_fill(t.ones(1).bool(), 1),
        lambda t, x: t.add(x, 1, out=t.ones(1)),
        lambda t, x: t.add(t.ones(1), 1, out=x),
    ],
)
def test_reading_and_mixing_raise_as_in_pytorch(read):
    with pytest.raises((RuntimeError, TypeError)) as theirs:
        read(torch, meta(1, t=torch))
    for _ in range(3):
        with pytest.raises(theirs.type, match="meta"):
            read(mt, meta(1))


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.add_(meta()),
        lambda x: x[0].add_(meta()),
        lambda x: x.fill_(meta()),
        lambda x: x.__setitem__(meta(1).long(), 5.0),
        lambda x: x[meta(1).long()],
        lambda x: nn.functional.batch_norm(meta(3, 2), x, x, training=True),
    ],
)
def test_real_values_never_come_from_meta_ones(write):
    x = mt.ones(2)
    with pytest.raises(RuntimeError, match="meta"):
        write(x)
    assert x.tolist() == [1, 1]


def test_numbers_indices_and_copies_may_come_from_the_cpu():
    x, two = meta(4, 3), mt.tensor(2.0)
    assert (two * x).is_meta and x.mul_(two) is x and x.copy_(mt.ones(3)) is x
    assert x[mt.tensor([0, 2])].shape == x[mt.arange(4) > 1].shape == x[[1, 1]].shape == (2, 3)
    x[x > 0] = 1
    x[x[:, 0] > 0] = meta(3)
    assert mt.add(x, 1, out=meta(0)).shape == (4, 3)


@pytest.mark.parametrize("offset", [-9, -1, 0, 2, 9])
def test_the_indices_of_a_triangle(offset):
    for indices in (mt.tril_indices, mt.triu_indices):
        expected = indices(4, 5, offset)
        with mt.device("meta"):
            assert indices(4, 5, offset, device="cpu").equal(expected)
            assert indices(4, 5, offset).shape == expected.shape


@pytest.mark.parametrize("option", ["sparse", "scale_grad_by_freq", "max_norm", "padding_idx"])
@pytest.mark.parametrize("kind", [nn.Embedding, nn.EmbeddingBag])
def test_the_options_of_embeddings(kind, option):
    layer = kind(5, 3, device="meta", **{option: 1})
    layer(meta(2, 4).long()).sum().backward()
    assert layer.weight.grad.is_meta and layer.weight.grad.shape == (5, 3)


def test_only_strided_tensors_go_there():
    for convert in (meta(2).to_opaque, lambda: mt.ones(2).to_sparse().to("meta")):
        with pytest.raises(NotImplementedError, match="strided"):
            convert()


def saved_and_loaded(value, saver=mt, loader=mt, **options):
    file = io.BytesIO()
    saver.save(value, file)
    return loader.load(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize(
    "copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), saved_and_loaded]
)
def test_copying_and_saving(copied):
    x, parameter = meta(*HUGE, dtype=mt.float16)[1:].t(), nn.Parameter(meta(*HUGE))
    x.note = "kept"
    y, other = copied([x, parameter])
    assert (y.is_meta, y.shape, y.stride(), y.dtype) == (True, x.shape, x.stride(), x.dtype)
    assert y.note == "kept"
    assert type(other) is nn.Parameter and other.is_meta and other.requires_grad


def test_files_go_to_and_from_pytorch():
    for saver, loader in ((mt, torch), (torch, mt)):
        x = saved_and_loaded(meta(2, 3, t=saver).t(), saver, loader, map_location="cpu")
        assert (x.is_meta, x.shape, x.stride()) == (True, (3, 2), (1, 3))
    assert saved_and_loaded(mt.ones(3)[1:], map_location="meta").is_meta


def small_model():
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Linear(3, 3), nn.LSTM(3, 2))
    model[2].weight = model[0].weight
    return model


def test_to_empty_gives_memory_and_keeps_ties():
    real, x = small_model(), mt.rand(4, 3)
    with mt.device("meta"):
        model = small_model()
    assert model.to_empty(device="cpu", recurse=False)[0].weight.is_meta
    assert model.to_empty(device="cpu") is model and model[2].weight is model[0].weight
    model.load_state_dict(real.state_dict())
    for each in (model, real):
        each(x)[0].sum().backward()
    assert model[0].weight.grad.equal(real[0].weight.grad)
    assert all(p.is_meta and p.grad.is_meta for p in model.to("meta").parameters())
    with pytest.raises(NotImplementedError, match="to_empty"):
        model.to("cpu")


def test_assign_takes_the_checkpoints_tensors():
    real, model, x = small_model(), small_model().to("meta"), mt.rand(4, 3)
    with pytest.warns(UserWarning, match="assign=True"):
        model.load_state_dict(real.state_dict())
    with pytest.raises(RuntimeError, match="no values"):
        real.load_state_dict(model.state_dict())
    state = dict(real.state_dict())
    del state["1.num_batches_tracked"]  # as in old checkpoints
    model.load_state_dict(state, assign=True)
    assert model[0].weight.data_ptr() == real[0].weight.data_ptr() and model[0].weight.requires_grad
    assert model(x)[0].equal(real(x)[0]) and model[1].num_batches_tracked == 1


def test_skip_init():
    state = mt.get_rng_state()
    for layer in (nn.utils.skip_init(nn.Linear, 3, 2), nn.utils.skip_init(nn.GRU, 3, 2)):
        assert all(p.is_cpu and p.requires_grad for p in layer.parameters())
    assert nn.utils.skip_init(nn.Linear, 3, 2, device="meta").weight.is_meta
    assert mt.get_rng_state().equal(state)
    for wrong in (nn.ReLU, int):
        with pytest.raises(RuntimeError, match="skip_init"):
            nn.utils.skip_init(wrong)


FILLS = [name for name in dir(nn.init) if name.endswith("_") and name[0] != "_"]


@pytest.mark.parametrize("name", FILLS)
def test_every_initialiser(name):
    shape = (4, 4, 3) if name == "dirac_" else (4, 4)
    options = [0.5] * (name in ("constant_", "sparse_"))

    def filled(x):
        mt.manual_seed(0)
        return getattr(nn.init, name)(x, *options)

    expected, real = filled(mt.empty(shape)), mt.empty(shape)
    with mt.device("meta"):
        assert filled(real).equal(expected)
    state = mt.manual_seed(0).get_state()
    assert filled(meta(*shape)).is_meta and mt.get_rng_state().equal(state)


def results_and_gradients(outputs, leaves):
    outputs = tensors_of(mt, outputs)
    tracked = [y.sum() for y in outputs if y.requires_grad]
    grads = mt.autograd.grad(tracked, leaves, allow_unused=True) if tracked else []
    return [*outputs, *(grad for grad in grads if grad is not None)]


def run_layer(name, training, default_while_running=None):
    mt.manual_seed(0)
    layer = getattr(nn, name)(*layer_samples.arguments(mt, name)).train(training)
    inputs = layer_samples.inputs(mt, name)
    floats = [x.requires_grad_() for x in tensors_of(mt, inputs) if x.is_floating_point()]
    with mt.device(default_while_running or "cpu"):
        return results_and_gradients(layer(*inputs), [*floats, *layer.parameters()])


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(  # the adaptive softmax runs the clusters that its targets name
    "name", [name for name in layer_samples.NAMES if name != "AdaptiveLogSoftmaxWithLoss"]
)
def test_every_layer(name, training):
    expected = run_layer(name, training)
    with mt.device("meta"):
        found = run_layer(name, training)
    assert outline(found) == outline(expected) and all(x.is_meta for x in found)
    assert mt.get_rng_state().equal(mt.manual_seed(0).get_state())
    for x, y in zip(run_layer(name, training, "meta"), expected, strict=True):
        np.testing.assert_array_equal(x.detach().numpy(), y.detach().numpy())


@pytest.mark.parametrize("names", [n for n in SAMPLES if "nonzero" not in n and "unique" not in n])
def test_every_entry_of_the_table(names):
    def run():
        x = mt.rand(IMAGE, requires_grad=True)
        return results_and_gradients(SAMPLES[names](mt, x), [x])

    expected = run()
    with mt.device("meta"):
        found = run()
    assert outline(found) == outline(expected) and all(x.is_meta for x in found)


OPTIMIZERS = ["SGD", "Adam", "AdamW", "Adadelta", "Adagrad", "RMSprop", "Adamax", "NAdam", "RAdam"]
OPTIMIZERS += ["ASGD", "Adafactor", "Rprop"]


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_training_step(name):
    def trained(device, default):
        mt.manual_seed(0)
        model, x = nn.Linear(3, 2, device=device), mt.rand(4, 3, device=device)
        with mt.device(default):
            optimizer = getattr(mt.optim, name)(model.parameters(), lr=0.5)
            for _ in range(3):
                model(x).square().sum().backward()
                nn.utils.clip_grad_norm_(model.parameters(), 1)
                optimizer.step()
                optimizer.load_state_dict(optimizer.state_dict())
                optimizer.zero_grad()
        assert optimizer.state[model.weight].get("step", 3) == 3
        return model.weight

    assert trained("meta", "meta").is_meta
    assert trained("cpu", "meta").equal(trained("cpu", "cpu"))


def test_a_default_device_does_not_mislead_loaders_or_files(tmp_path):
    data, sparse = mt.utils.data, mt.eye(2).to_sparse()
    rows = [(i, i / 2, np.full(2, i)) for i in range(6)]

    def run():
        mt.manual_seed(0)
        samplers = [
            data.RandomSampler(rows),
            data.RandomSampler(rows, True),
            data.SubsetRandomSampler([1, 4]),
            data.WeightedRandomSampler([1, 2, 3], 4),
            data.DistributedSampler(rows, 2, 0),
        ]
        found = [x for s in samplers for b in data.DataLoader(rows, 2, sampler=s) for x in b]
        found += saved_and_loaded([found[0], sparse]) + pickle.loads(pickle.dumps([sparse]))
        mt.save({"x": found[0]}, tmp_path / "x.safetensors")
        found += [mt.load(tmp_path / "x.safetensors")["x"], copy.deepcopy(found[0])]
        mt.testing.assert_close(1.0, 1.0)
        return [x.to_dense().tolist() for x in found], data.random_split(rows, [2, 4])[0].indices

    with warnings.catch_warnings(action="ignore"):
        expected = run()
        with mt.device("meta"):
            assert run() == expected


def test_a_checkpointed_function_runs_again_with_its_default_device():
    with mt.device("meta"):
        x = mt.ones(2, requires_grad=True)
        y = mt.utils.checkpoint.checkpoint(lambda x: x * mt.ones(2) * x, x, use_reentrant=False)
    y.sum().backward()
    assert x.grad.is_meta
