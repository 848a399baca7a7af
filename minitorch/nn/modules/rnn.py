"""Recurrent layers and cells. Each layer and direction is one call of a fused primitive."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any

from minitorch import ops
from minitorch.core.devices import Device
from minitorch.core.dtypes import dtype as DType
from minitorch.core.shapes import Shape
from minitorch.core.tensor import Tensor
from minitorch.nn import functional as F
from minitorch.nn import init
from minitorch.nn.modules.module import Module
from minitorch.nn.parameter import Parameter
from minitorch.nn.utils.rnn import PackedSequence
from minitorch.ops import autocast
from minitorch.ops.composites import sequences
from minitorch.ops.generated import functions as table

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
        self._check_options()
        gates, width = _GATES[mode] * hidden_size, proj_size or hidden_size
        for position, suffix in enumerate(self._suffixes()):
            features = input_size if position < self._directions else width * self._directions
            shapes: dict[str, Shape] = {"weight_ih": (gates, features), "weight_hh": (gates, width)}
            if bias:
                shapes |= {"bias_ih": (gates,), "bias_hh": (gates,)}
            if proj_size:
                shapes["weight_hr"] = (proj_size, hidden_size)
            for name, shape in shapes.items():
                setattr(
                    self, name + suffix, Parameter(ops.empty(shape, device=device, dtype=dtype))
                )
        self._all_weights = [
            [name + suffix for name in _WEIGHTS if hasattr(self, name + suffix)]
            for suffix in self._suffixes()
        ]
        self._flat_weights_names = [name for names in self._all_weights for name in names]
        self.reset_parameters()

    def __getstate__(self) -> dict[str, Any]:
        """With the list that PyTorch needs to load the layer."""
        weights = [self._parameters.get(name) for name in self._flat_weights_names]
        return super().__getstate__() | {"_flat_weights": weights}

    def _check_options(self) -> None:
        name = type(self).__name__
        if self.mode not in _GATES:
            raise ValueError(f"{name}: mode must be one of {list(_GATES)}, not {self.mode!r}")
        if min(self.input_size, self.hidden_size, self.num_layers) < 1:
            raise ValueError(
                f"{name}: input_size, hidden_size and num_layers must be positive, but are "
                f"{self.input_size}, {self.hidden_size} and {self.num_layers}"
            )
        if self.proj_size and (self.mode != "LSTM" or not 0 < self.proj_size < self.hidden_size):
            raise ValueError(
                f"{name}: proj_size is for an LSTM, and below hidden_size {self.hidden_size}; "
                f"got {self.proj_size}"
            )
        if not 0 <= self.dropout <= 1:
            raise ValueError(f"{name}: dropout must be from 0 to 1, but is {self.dropout}")
        if self.dropout and self.num_layers == 1:
            message = f"{name}: the dropout option acts between layers, so num_layers=1 has none"
            warnings.warn(message, stacklevel=4)

    @property
    def _directions(self) -> int:
        return 2 if self.bidirectional else 1

    def _suffixes(self) -> list[str]:
        directions = ("", "_reverse")[: self._directions]
        return [f"_l{layer}{end}" for layer in range(self.num_layers) for end in directions]

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def reset_parameters(self) -> None:
        """Draw all parameters afresh, evenly within 1 / sqrt(hidden_size)."""
        _draw_parameters(self, self.hidden_size)

    def flatten_parameters(self) -> None:
        """Do nothing: the kernels read each parameter where it lies."""

    def _state(self, hx: Any, batch: Shape, like: Tensor) -> State:
        widths = (self.proj_size or self.hidden_size, self.hidden_size)[: 1 + (self.mode == "LSTM")]
        shapes = [(self.num_layers * self._directions, *batch, width) for width in widths]
        return _initial_state(type(self).__name__, hx, shapes, like)

    def _run(self, rows: Tensor, batch_sizes: Shape, state: State) -> tuple[Tensor, State]:
        suffixes, finals = self._suffixes(), []
        for layer in range(self.num_layers):
            if layer:
                rows = F.dropout(rows, self.dropout, self.training)
            outputs = []
            for direction in range(self._directions):
                position = layer * self._directions + direction
                weights = [getattr(self, name + suffixes[position], None) for name in _WEIGHTS]
                first = [tensor.select(0, position) for tensor in state]
                output, last = _sweep(self.mode, rows, first, weights, batch_sizes, direction == 1)
                outputs.append(output)
                finals.append(last)
            rows = ops.cat(outputs, 1) if self.bidirectional else outputs[0]
        return rows, [ops.stack(tensors) for tensors in zip(*finals, strict=True)]

    def _run_packed(self, input: PackedSequence, hx: Any) -> tuple[PackedSequence, State]:
        _check_input(type(self).__name__, input.data, (2,), self.input_size)
        sizes = input.batch_sizes.tolist()
        if sum(sizes) != len(input.data) or sizes != sorted(sizes, reverse=True):
            raise RuntimeError(
                f"{type(self).__name__}: batch_sizes {sizes} must never rise, and add up to the "
                f"{len(input.data)} packed rows"
            )
        state = self._state(hx, (sizes[0],), input.data)
        if input.sorted_indices is not None and hx is not None:
            state = [tensor.index_select(1, input.sorted_indices) for tensor in state]
        rows, state = self._run(input.data, tuple(sizes), state)
        if input.unsorted_indices is not None:
            state = [tensor.index_select(1, input.unsorted_indices) for tensor in state]
        return input._replace(data=rows), state

    def _run_padded(self, input: Tensor, hx: Any) -> tuple[Tensor, State]:
        _check_input(type(self).__name__, input, (2, 3), self.input_size)
        steps = input.transpose(0, 1) if self.batch_first and input.ndim == 3 else input
        if not len(steps):
            raise RuntimeError(f"{type(self).__name__}: input {input._shape} has no time steps")
        state = self._state(hx, steps._shape[1:-1], input)
        if input.ndim == 2:
            rows, state = self._run(input, (1,) * len(input), [s.unsqueeze(1) for s in state])
            return rows, [tensor.squeeze(1) for tensor in state]
        length, batch, _ = steps._shape
        rows, state = self._run(steps.flatten(0, 1), (batch,) * length, state)
        output = rows.reshape(length, batch, rows._shape[1])
        return output.transpose(0, 1) if self.batch_first else output, state

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        """The last layer's output at every step, and every layer's last state."""
        run: Any = self._run_packed if isinstance(input, PackedSequence) else self._run_padded
        output, state = run(input, hx)
        return output, tuple(state) if self.mode == "LSTM" else state[0]

    def extra_repr(self) -> str:
        return _described(
            self, proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0,
            bidirectional=False,
        )  # fmt: skip


class RNN(RNNBase):
    """h' = nonlinearity(W_ih x + b_ih + W_hh h + b_hh). The other options are RNNBase's."""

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
    """Long short-term memory, whose state is (h, c). The options are RNNBase's."""

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", input_size, hidden_size, *args, **kwargs)


class GRU(RNNBase):
    """Gated recurrent units. The options are RNNBase's."""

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

    def _step(self, mode: str, input: Tensor, hx: Any) -> State:
        _check_input(type(self).__name__, input, (1, 2), self.input_size)
        shapes = [(*input._shape[:-1], self.hidden_size)] * (1 + (mode == "LSTM"))
        state = _initial_state(type(self).__name__, hx, shapes, input)
        if input.ndim == 1:
            state = self._step(mode, input.unsqueeze(0), [s.unsqueeze(0) for s in state])
            return [tensor.squeeze(0) for tensor in state]
        weights = (self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh, None)
        _, new = _sweep(mode, input, state, weights, input._shape[:1], False)
        return [s.to(state[1].dtype) for s in new] if mode == "LSTM" else new  # despite autocast

    def extra_repr(self) -> str:
        return _described(self, bias=True, nonlinearity="tanh")


class RNNCell(RNNCellBase):
    """One step of an `RNN`."""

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
        return self._step(_elman_mode(self.nonlinearity), input, hx)[0]


class LSTMCell(RNNCellBase):
    """One step of an `LSTM`."""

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
        return tuple(self._step("LSTM", input, hx))


class GRUCell(RNNCellBase):
    """One step of a `GRU`."""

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
        return self._step("GRU", input, hx)[0]
