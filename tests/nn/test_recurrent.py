"""Recurrent layers and cells, and packed sequences."""

import copy
import pickle

import numpy as np
import pytest
import torch
from layer_oracle import check_layer
from oracle import assert_same, check, check_raises

import minitorch
from minitorch import nn

KINDS = ["RNN", "LSTM", "GRU"]
STEPS = (6, 4, 5)
LENGTHS = [3, 6, 1, 3]


def layer(kind, **options):
    return lambda t: getattr(t.nn, kind)(5, 7, **options)


def with_state(t, module, x, *state):
    return module(x, state if len(state) == 2 else state[0])


def states(kind, *shape):
    return [shape] * (2 if kind.startswith("LSTM") else 1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bias": False, "batch_first": True},
        {"num_layers": 3, "dropout": 0.4, "bidirectional": True},
        {"num_layers": 2, "dropout": 0.4, "batch_first": True},
    ],
)
def test_options(kind, options):
    check_layer(layer(kind, **options), STEPS)


@pytest.mark.parametrize("kind", KINDS)
def test_given_state(kind):
    build = layer(kind, num_layers=2, bidirectional=True, batch_first=True)
    check_layer(build, STEPS, *states(kind, 4, 6, 7), call=with_state)
    check_layer(build, (6, 5), *states(kind, 4, 7), call=with_state)


def test_relu_and_projections():
    check_layer(lambda t: t.nn.RNN(5, 7, 2, "relu", False), STEPS)
    build = layer("LSTM", num_layers=2, bidirectional=True, proj_size=3)
    check_layer(build, STEPS, (4, 4, 3), (4, 4, 7), call=with_state)


@pytest.mark.parametrize("kind", KINDS)
def test_other_dtypes_and_second_derivatives(kind):
    check(lambda t, x: layer(kind)(t)(x), STEPS, twice=True)
    check(lambda t, x: layer(kind, dtype=x.dtype)(t)(x), STEPS, dtype="float64", twice=True)
    # PyTorch rounds to 16 bits at every step, and we round once.
    check(lambda t, x: layer(kind)(t).half()(x), STEPS, dtype="float16", tolerance=5e-3)


@pytest.mark.parametrize("kind", ["RNN", "GRU", "RNNCell", "GRUCell", "LSTMCell"])
def test_autocast(kind):
    """PyTorch's LSTM is left out: whether it runs in 16 bits depends on the CPU."""

    def lowered(t, x):
        with t.autocast("cpu"):
            return layer(kind)(t)(x)

    check(lowered, (4, 5), tolerance=2e-2)  # bfloat16 inside, whatever the result's dtype


@pytest.mark.parametrize("kind", KINDS)
def test_empty_batch(kind):
    check(lambda t, x: layer(kind)(t)(x), (6, 0, 5), grad=False)
    check(lambda t, x: layer(kind + "Cell")(t)(x), (0, 5))


@pytest.mark.parametrize("kind", KINDS)
def test_packed(kind):
    def packed(t, module, x, *state):
        sequence = t.nn.utils.rnn.pack_padded_sequence(x, LENGTHS, enforce_sorted=False)
        output, last = with_state(t, module, sequence, *state)
        return output, t.nn.utils.rnn.pad_packed_sequence(output), last

    build = layer(kind, num_layers=2, bidirectional=True, dropout=0.3)
    check_layer(build, STEPS, *states(kind, 4, 4, 7), call=packed)


def test_one_kernel_for_each_layer_and_direction():
    lstm = nn.LSTM(5, 7, num_layers=2, bidirectional=True)
    with minitorch.profiler.trace() as events:
        lstm(minitorch.randn(STEPS))
    assert [event.backend for event in events if "recurrent" in event.op] == ["blocked"] * 4


def test_whole_layer_loads_in_pytorch(tmp_path):
    lstm = nn.LSTM(5, 7, 2)
    minitorch.save(lstm, tmp_path / "lstm.pt")
    theirs = torch.load(tmp_path / "lstm.pt", weights_only=False)
    assert_same(lstm(minitorch.ones(STEPS)), theirs(torch.ones(STEPS)))


def test_weights_are_read_by_name():
    def replaced(t, x, weight):
        gru = layer("GRU")(t)
        del gru.weight_hh_l0
        gru.weight_hh_l0 = weight * 0.3
        gru.flatten_parameters()
        return gru(x), gru.all_weights

    check(replaced, STEPS, (21, 7))


@pytest.mark.parametrize("kind", ["RNNCell", "LSTMCell", "GRUCell"])
def test_cells(kind):
    check_layer(layer(kind), (4, 5))
    check_layer(layer(kind, bias=False), (4, 5), *states(kind, 4, 7), call=with_state)
    check_layer(layer(kind), (5,), *states(kind, 7), call=with_state, dtype="float64")


def test_relu_cell():
    check_layer(layer("RNNCell", nonlinearity="relu"), (4, 5))


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("lengths", [LENGTHS, sorted(LENGTHS, reverse=True)])
def test_packing(batch_first, lengths):
    def there_and_back(t, x):
        rnn = t.nn.utils.rnn
        packed = rnn.pack_padded_sequence(x, t.tensor(lengths), batch_first, lengths != LENGTHS)
        padded = rnn.pad_packed_sequence(packed, batch_first, -1.0, total_length=8)
        return packed, packed.double(), padded, padded[0].stride()

    check(there_and_back, (4, 7, 2, 3) if batch_first else (7, 4))


@pytest.mark.parametrize("options", [{}, {"batch_first": True, "padding_side": "left"}])
def test_padding(options):
    def padded(t, *sequences):
        return t.nn.utils.rnn.pad_sequence(sequences, padding_value=9, **options)

    check(padded, (2, 3), (5, 3), (0, 3))
    check(padded, np.arange(3), np.arange(5))


def test_lists_of_sequences():
    def there_and_back(t, *sequences):
        packed = t.nn.utils.rnn.pack_sequence(sequences, enforce_sorted=False)
        return packed, t.nn.utils.rnn.unpack_sequence(packed)

    check(there_and_back, (2, 3), (5, 3), (4, 3))


def test_packed_sequence_copies():
    packed = nn.utils.rnn.pack_sequence([minitorch.ones(1), minitorch.zeros(2)], False)
    for other in (copy.deepcopy(packed), pickle.loads(pickle.dumps(packed)), packed.to("cpu")):
        assert type(other) is type(packed)
        assert [field.tolist() for field in other] == [[0, 1, 0], [2, 1], [1, 0], [1, 0]]


def test_dropout_with_one_layer_warns():
    with pytest.warns(UserWarning, match="num_layers=1"):
        nn.GRU(5, 7, dropout=0.5)


@pytest.mark.parametrize(
    "function",
    [
        lambda t, x: t.nn.LSTM(5, 0),
        lambda t, x: t.nn.LSTM(5, 7, 2, dropout=2),
        lambda t, x: t.nn.LSTM(5, 7, proj_size=7),
        lambda t, x: t.nn.GRU(5, 7, proj_size=2),
        lambda t, x: t.nn.RNN(5, 7, nonlinearity="gelu"),
        lambda t, x: t.nn.LSTM(4, 7)(x),
        lambda t, x: t.nn.LSTM(5, 7)(x[None]),
        lambda t, x: t.nn.LSTM(5, 7)(x[:0]),
        lambda t, x: t.nn.GRU(5, 7)(x.double()),
        lambda t, x: t.nn.GRU(5, 7)(x, t.zeros(1, 6, 7)),
        lambda t, x: t.nn.GRU(5, 7)(x, t.zeros(4, 7)),
        lambda t, x: t.nn.GRU(5, 7)(x, t.zeros(1, 4, 7).double()),
        lambda t, x: t.nn.LSTM(5, 7)(x, (t.zeros(1, 4, 7), t.zeros(2, 4, 7))),
        lambda t, x: t.nn.GRUCell(5, 7)(x),
        lambda t, x: t.nn.GRUCell(4, 7)(x[0]),
        lambda t, x: t.nn.GRUCell(5, 7)(x[0], t.zeros(3, 7)),
        lambda t, x: t.nn.utils.rnn.pack_padded_sequence(x, LENGTHS),
        lambda t, x: t.nn.utils.rnn.pack_padded_sequence(x, [3, 2, 1]),
        lambda t, x: t.nn.utils.rnn.pack_padded_sequence(x, [3, 2, 1, 0]),
        lambda t, x: t.nn.utils.rnn.pad_sequence([]),
        lambda t, x: t.nn.utils.rnn.pad_sequence([x, x[:, :2]]),
    ],
)
def test_errors(function):
    check_raises(function, STEPS)
