"""Recurrent layers and cells. Each layer and direction is one call of a fused primitive."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from minitorch import ops
from minitorch.core import gate
from minitorch.core.devices import Device
from minitorch.core.dtypes import dtype as DType
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.nn import init
from minitorch.nn.functional.dropouts import dropout
from minitorch.nn.modules.module import Module
from minitorch.nn.parameter import Parameter
from minitorch.nn.utils.rnn import PackedSequence
from minitorch.ops.composites import sequences
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.planning import autocast

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

State = Sequence[Tensor]  # (h,), or (h, c) for an LSTM

_GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}
_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")


def _elman_mode(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
    return f"RNN_{nonlinearity.upper()}"


def _initial_state(layer: str, hx: Any, shapes: Sequence[Shape], like: Tensor) -> State:
    if hx is None:
        return [like.new_zeros(shape) for shape in shapes]
    state = [hx] if isinstance(hx, Tensor) else list(hx)
    given = [tensor._shape for tensor in state]
    if given != shapes:
        raise RuntimeError(
            f"{layer}: Expected hidden size {' and '.join(map(str, shapes))} for input "
            f"{like._shape}, but got {' and '.join(map(str, given))}"
        )
    return state


def _check_input(layer: str, input: Tensor, ranks: tuple[int, ...], features: int) -> None:
    if input.ndim not in ranks:
        expected = " or ".join(f"{rank}D" for rank in ranks)
        raise ValueError(f"{layer}: expected a {expected} input, but got shape {input._shape}")
    if input._shape[-1] != features:
        raise RuntimeError(
            f"{layer}: the last size of input {input._shape} must be input_size, {features}"
        )


@declare("")
def _sweep(
    mode: str,
    rows: Tensor,
    state: State,
    weights: Sequence[Tensor | None],
    batch_sizes: Shape,
    reverse: bool,
) -> tuple[Tensor, State]:
    """One layer in one direction: the output rows, and the last state."""
    h_0, c_0 = state[0], state[1] if mode == "LSTM" else None
    *operands, w_hr = autocast.lower(rows, h_0, c_0, *weights)
    found = {operand.dtype for operand in operands if operand is not None}
    if len(found) > 1:
        raise (RuntimeError if operands[0].dtype is operands[3].dtype else ValueError)(
            f"{mode}: input, hidden state and weights must have the same dtype, but got "
            f"{rows.dtype}, {h_0.dtype} and {operands[3].dtype}. Convert with .to()."
        )
    run: Any = (
        table._recurrent if w_hr is None else functools.partial(sequences.recurrent, w_hr=w_hr)
    )
    output, *last, _ = run(*operands, mode, batch_sizes, reverse)
    dtype = h_0.dtype if mode == "GRU" else output.dtype  # they differ under autocast
    return output.to(dtype), [tensor.to(dtype) for tensor in last if tensor is not None]


def _draw_parameters(layer: Module, hidden_size: int) -> None:
    bound = max(hidden_size, 1) ** -0.5
    for parameter in layer.parameters():
        init.uniform_(parameter, -bound, bound)


def _described(layer: Any, **defaults: Any) -> str:
    values = {name: getattr(layer, name, default) for name, default in defaults.items()}
    changed = [f"{name}={value}" for name, value in values.items() if value != defaults[name]]
    return ", ".join([str(layer.input_size), str(layer.hidden_size), *changed])


class RNNBase(Module):
    """A stack of recurrent layers over (T, N, features), or over a PackedSequence."""

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.mode, self.input_size, self.hidden_size = mode, input_size, hidden_size
        self.num_layers, self.bias, self.batch_first = num_layers, bias, batch_first
        self.dropout, self.bidirectional, self.proj_size = float(dropout), bidirectional, proj_size
        _check_options(self)
        gates, width = _GATES[mode] * hidden_size, proj_size or hidden_size
        self._all_weights: list[list[str]] = []
        for position, suffix in enumerate(_suffixes(self)):
            features = input_size if position < _directions(self) else width * _directions(self)
            shapes: dict[str, Shape] = {"weight_ih": (gates, features), "weight_hh": (gates, width)}
            if bias:
                shapes |= {"bias_ih": (gates,), "bias_hh": (gates,)}
            if proj_size:
                shapes["weight_hr"] = (proj_size, hidden_size)
            for name, shape in shapes.items():
                setattr(
                    self, name + suffix, Parameter(ops.empty(shape, device=device, dtype=dtype))
                )
            self._all_weights.append([name + suffix for name in shapes])
        self._flat_weights_names = [name for names in self._all_weights for name in names]
        self.flatten_parameters()
        self.reset_parameters()

    def __getstate__(self) -> dict[str, Any]:
        """With the list that PyTorch needs to load the layer."""
        weights = [self._parameters.get(name) for name in self._flat_weights_names]
        return super().__getstate__() | {"_flat_weights": weights}

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def reset_parameters(self) -> None:
        """Draw all parameters afresh, evenly within 1 / sqrt(hidden_size)."""
        _draw_parameters(self, self.hidden_size)

    def flatten_parameters(self) -> None:
        """Do nothing: the kernels read each parameter where it lies."""

    def check_input(self, input: Tensor, batch_sizes: Tensor | None) -> None:
        """Raise unless `input`, a batch or else packed rows, has the right width."""
        ranks = (3,) if batch_sizes is None else (2,)
        _check_input(type(self).__name__, input, ranks, self.input_size)

    def get_expected_hidden_size(self, input: Tensor, batch_sizes: Tensor | None) -> Shape:
        """The shape of `h` for this input."""
        return _state_shape(self, input, batch_sizes, self.proj_size or self.hidden_size)

    def check_hidden_size(
        self, hx: Tensor, expected_hidden_size: Shape, msg: str = "Expected hidden size {}, got {}"
    ) -> None:
        """Raise unless `hx` has that shape."""
        if hx._shape != tuple(expected_hidden_size):
            raise RuntimeError(
                f"{type(self).__name__}: {msg.format(expected_hidden_size, hx._shape)}"
            )

    def check_forward_args(self, input: Tensor, hidden: Any, batch_sizes: Tensor | None) -> None:
        """Raise unless the input and the first state suit the layer and each other."""
        self.check_input(input, batch_sizes)
        self.check_hidden_size(hidden, self.get_expected_hidden_size(input, batch_sizes))

    def permute_hidden(self, hx: Any, permutation: Tensor | None) -> Any:
        """The state, with its batch in another order."""
        return hx if permutation is None else _each(hx, lambda s: s.index_select(1, permutation))

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        """The last layer's output at every step, and every layer's last state."""
        if hx is not None and isinstance(hx, Tensor) == (self.mode == "LSTM"):
            wanted = "a pair (h, c)" if self.mode == "LSTM" else "one tensor"
            raise RuntimeError(f"{type(self).__name__}: Expected hidden state to be {wanted}")
        if isinstance(input, PackedSequence):
            return _run_packed(self, input, hx)
        if input.ndim != 2:
            return _run_padded(self, input, hx)
        batch = 0 if self.batch_first else 1
        hx = None if hx is None else _each(hx, lambda state: state.unsqueeze(1))
        output, hx = _run_padded(self, input.unsqueeze(batch), hx)
        return output.squeeze(batch), _each(hx, lambda state: state.squeeze(1))

    def extra_repr(self) -> str:
        return _described(
            self, proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0,
            bidirectional=False,
        )  # fmt: skip


def _check_options(rnn: RNNBase) -> None:
    name = type(rnn).__name__
    if rnn.mode not in _GATES:
        raise ValueError(f"{name}: mode must be one of {list(_GATES)}, not {rnn.mode!r}")
    if min(rnn.input_size, rnn.hidden_size, rnn.num_layers) < 1:
        raise ValueError(
            f"{name}: input_size, hidden_size and num_layers must be positive, but are "
            f"{rnn.input_size}, {rnn.hidden_size} and {rnn.num_layers}"
        )
    if rnn.proj_size and (rnn.mode != "LSTM" or not 0 < rnn.proj_size < rnn.hidden_size):
        raise ValueError(
            f"{name}: proj_size is for an LSTM, and below hidden_size {rnn.hidden_size}; "
            f"got {rnn.proj_size}"
        )
    if not 0 <= rnn.dropout <= 1:
        raise ValueError(f"{name}: dropout must be from 0 to 1, but is {rnn.dropout}")
    if rnn.dropout and rnn.num_layers == 1:
        message = f"{name}: the dropout option acts between layers, so num_layers=1 has none"
        warnings.warn(message, stacklevel=4)


def _directions(rnn: RNNBase) -> int:
    return 2 if rnn.bidirectional else 1


def _suffixes(rnn: RNNBase) -> list[str]:
    directions = ("", "_reverse")[: _directions(rnn)]
    return [f"_l{layer}{end}" for layer in range(rnn.num_layers) for end in directions]


def _weights_of(rnn: RNNBase, suffix: str) -> list[Tensor | None]:
    """Asking a module for what it lacks is slow."""
    present = (True, True, rnn.bias, rnn.bias, rnn.proj_size)
    pairs = zip(_WEIGHTS, present, strict=True)
    return [getattr(rnn, name + suffix) if is_there else None for name, is_there in pairs]


def _each(hx: Any, change: Callable[[Tensor], Tensor]) -> Any:
    return change(hx) if isinstance(hx, Tensor) else tuple(map(change, hx))


def _state_shape(rnn: RNNBase, input: Tensor, batch_sizes: Tensor | None, width: int) -> Shape:
    batch = (
        input._shape[0 if rnn.batch_first else 1] if batch_sizes is None else int(batch_sizes[0])
    )
    return rnn.num_layers * _directions(rnn), batch, width


def _zero_state(rnn: RNNBase, input: Tensor, batch_sizes: Tensor | None) -> Any:
    h = input.new_zeros(_state_shape(rnn, input, batch_sizes, rnn.proj_size or rnn.hidden_size))
    return (h, input.new_zeros(*h._shape[:2], rnn.hidden_size)) if rnn.mode == "LSTM" else h


def _run(rnn: RNNBase, rows: Tensor, batch_sizes: Shape, hx: Any) -> tuple[Tensor, Any]:
    weights = [_weights_of(rnn, suffix) for suffix in _suffixes(rnn)]
    chance = rnn.dropout if rnn.training else 0.0
    return _run_stack(rnn.mode, rows, batch_sizes, hx, weights, _directions(rnn), chance)


@gate.replayed
def _run_stack(
    mode: str,
    rows: Tensor,
    batch_sizes: Shape,
    hx: Any,
    weights: Sequence[Sequence[Tensor | None]],
    directions: int,
    dropout_chance: float,
) -> tuple[Tensor, Any]:
    """`weights` are those of each layer and direction."""
    state, finals = [hx] if isinstance(hx, Tensor) else hx, []
    for layer in range(len(weights) // directions):
        if layer:
            rows = dropout(rows, dropout_chance)
        outputs = []
        for direction in range(directions):
            position = layer * directions + direction
            first = [tensor.select(0, position) for tensor in state]
            output, last = _sweep(mode, rows, first, weights[position], batch_sizes, direction == 1)
            outputs.append(output)
            finals.append(last)
        rows = ops.cat(outputs, 1) if directions > 1 else outputs[0]
    stacked = tuple(ops.stack(tensors) for tensors in zip(*finals, strict=True))
    return rows, stacked if mode == "LSTM" else stacked[0]


def _run_packed(rnn: RNNBase, input: PackedSequence, hx: Any) -> tuple[PackedSequence, Any]:
    sizes = input.batch_sizes.tolist()
    if sum(sizes) != len(input.data) or sizes != sorted(sizes, reverse=True):
        raise RuntimeError(
            f"{type(rnn).__name__}: batch_sizes {sizes} must never rise, and add up to the "
            f"{len(input.data)} packed rows"
        )
    first = _zero_state(rnn, input.data, input.batch_sizes) if hx is None else hx
    rnn.check_forward_args(input.data, first, input.batch_sizes)
    if hx is not None:
        first = rnn.permute_hidden(hx, input.sorted_indices)
    rows, last = _run(rnn, input.data, tuple(sizes), first)
    return input._replace(data=rows), rnn.permute_hidden(last, input.unsorted_indices)


def _run_padded(rnn: RNNBase, input: Tensor, hx: Any) -> tuple[Tensor, Any]:
    if input.ndim != 3:
        raise ValueError(
            f"{type(rnn).__name__}: expected a 2D or 3D input, but got shape {input._shape}"
        )
    steps = input.transpose(0, 1) if rnn.batch_first else input
    length, batch, _ = steps._shape
    if not length:
        raise RuntimeError(f"{type(rnn).__name__}: input {input._shape} has no time steps")
    first = _zero_state(rnn, input, None) if hx is None else rnn.permute_hidden(hx, None)
    rnn.check_forward_args(input, first, None)
    rows, last = _run(rnn, steps.flatten(0, 1), (batch,) * length, first)
    output = rows.reshape(length, batch, rows._shape[1])
    return output.transpose(0, 1) if rnn.batch_first else output, rnn.permute_hidden(last, None)


class RNN(RNNBase):
    """h' = nonlinearity(W_ih x + b_ih + W_hh h + b_hh). The other options are RNNBase's.

    Input (T, N, input_size), or a PackedSequence, gives the last layer's outputs
    (T, N, directions * hidden_size) and the final state. The state is
    (num_layers * directions, N, hidden_size), and zeros unless given. With `batch_first`, input and
    outputs start with N.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        mode = _elman_mode(nonlinearity)
        super().__init__(mode, input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity


class LSTM(RNNBase):
    """Long short-term memory, whose state is (h, c). The options are RNNBase's.

    c' = f * c + i * g and h' = o * tanh(c'). The gates i, f and o are sigmoids, and g is the tanh,
    of linear maps of x and h.

    Input (T, N, input_size), or a PackedSequence, gives the last layer's outputs
    (T, N, directions * hidden_size) and the final state. Both h and c are
    (num_layers * directions, N, hidden_size), and zeros unless given. `proj_size` narrows h and the
    outputs. With `batch_first`, input and outputs start with N.
    """

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", input_size, hidden_size, *args, **kwargs)

    def get_expected_cell_size(self, input: Tensor, batch_sizes: Tensor | None) -> Shape:
        """The shape of `c` for this input."""
        return _state_shape(self, input, batch_sizes, self.hidden_size)

    def check_forward_args(self, input: Tensor, hidden: Any, batch_sizes: Tensor | None) -> None:
        if len(hidden) != 2:
            raise RuntimeError(f"LSTM: the state is a pair (h, c), but got {len(hidden)} tensors")
        super().check_forward_args(input, hidden[0], batch_sizes)
        self.check_hidden_size(hidden[1], self.get_expected_cell_size(input, batch_sizes))


class GRU(RNNBase):
    """Gated recurrent units. The options are RNNBase's.

    h' = (1 - z) * n + z * h, where n = tanh(W_in x + b_in + r * (W_hn h + b_hn)). The gates r and z
    are sigmoids of linear maps of x and h.

    Input (T, N, input_size), or a PackedSequence, gives the last layer's outputs
    (T, N, directions * hidden_size) and the final state. The state is
    (num_layers * directions, N, hidden_size), and zeros unless given. With `batch_first`, input and
    outputs start with N.
    """

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", input_size, hidden_size, *args, **kwargs)


class RNNCellBase(Module):
    """One time step of a recurrent layer, for input (N, features) or (features,)."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        gates = num_chunks * hidden_size
        self.weight_ih = Parameter(ops.empty(gates, input_size, device=device, dtype=dtype))
        self.weight_hh = Parameter(self.weight_ih.new_empty(gates, hidden_size))
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(
                name, Parameter(self.weight_ih.new_empty(gates)) if bias else None
            )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw all parameters afresh, evenly within 1 / sqrt(hidden_size)."""
        _draw_parameters(self, self.hidden_size)

    def extra_repr(self) -> str:
        return _described(self, bias=True, nonlinearity="tanh")


def _step(cell: RNNCellBase, mode: str, input: Tensor, hx: Any) -> State:
    weights = (cell.weight_ih, cell.weight_hh, cell.bias_ih, cell.bias_hh, None)
    sizes = cell.input_size, cell.hidden_size
    return _advance(type(cell).__name__, mode, sizes, weights, input, hx)


@gate.replayed
def _advance(
    name: str, mode: str, sizes: Shape, weights: Sequence[Tensor | None], input: Tensor, hx: Any
) -> State:
    _check_input(name, input, (1, 2), sizes[0])
    shapes = [(*input._shape[:-1], sizes[1])] * (1 + (mode == "LSTM"))
    state = _initial_state(name, hx, shapes, input)
    if input.ndim == 1:
        batch = [tensor.unsqueeze(0) for tensor in state]
        state = _advance(name, mode, sizes, weights, input.unsqueeze(0), batch)
        return [tensor.squeeze(0) for tensor in state]
    _, new = _sweep(mode, input, state, weights, input._shape[:1], False)
    return [s.to(state[1].dtype) for s in new] if mode == "LSTM" else new  # despite autocast


class RNNCell(RNNCellBase):
    """One step of an `RNN`.

    Input (N, input_size) and state (N, hidden_size) give the next state. Both may lack N.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return _step(self, _elman_mode(self.nonlinearity), input, hx)[0]


class LSTMCell(RNNCellBase):
    """One step of an `LSTM`.

    Input (N, input_size) and a pair (h, c), each (N, hidden_size), give the next pair.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, _GATES["LSTM"], device, dtype)

    def forward(self, input: Tensor, hx: State | None = None) -> tuple[Tensor, ...]:
        return tuple(_step(self, "LSTM", input, hx))


class GRUCell(RNNCellBase):
    """One step of a `GRU`.

    Input (N, input_size) and state (N, hidden_size) give the next state. Both may lack N.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, _GATES["GRU"], device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return _step(self, "GRU", input, hx)[0]
