"""Data parallelism: each rank has the whole model and its own part of every batch."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from minitorch import distributed
from minitorch.autograd import is_grad_enabled
from minitorch.core import devices
from minitorch.core.nested import call_on_leaves
from minitorch.core.tensor import Tensor
from minitorch.distributed import ProcessGroup, groups, staging
from minitorch.distributed.call import as_bytes
from minitorch.nn.modules.module import Module
from minitorch.nn.parallel.model_parallel import ModelParallelLinear
from minitorch.nn.parallel.reducer import Reducer

_NAME = "DistributedDataParallel"


class DistributedDataParallel(Module):
    """Keeps the ranks' copies of `module` equal, by averaging their gradients during backward.

    The copies start from the parameters and buffers of the group's first rank.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: ProcessGroup | None = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
    ) -> None:
        super().__init__()
        self.module, self.dim = module, dim
        gpus = [devices.resolve(_NAME, device).index for device in device_ids or ()]
        self.device_ids = [index for index in gpus if index is not None] or None
        self.output_device = self.device_ids[0] if self.device_ids else None
        self.broadcast_buffers = broadcast_buffers is not False
        self.bucket_bytes_cap = int((25 if bucket_cap_mb is None else bucket_cap_mb) * 2**20)
        self.find_unused_parameters = find_unused_parameters
        self.require_backward_grad_sync = True
        self._group = None if process_group is distributed.group.WORLD else process_group
        self._reducer: Reducer | None = None
        self._frozen: list[Tensor] = []
        group = self.process_group
        parameters, buffers = self._replicated()
        if not any(parameter.requires_grad for parameter in module.parameters()):
            raise RuntimeError(f"{_NAME} is not needed: no parameter of the module requires grad")
        if init_sync:
            _check_same_model(group, parameters | (buffers if self.broadcast_buffers else {}))
            for tensor in parameters.values():
                distributed.broadcast(tensor, group=group, group_src=0)
            _broadcast_together(group, list(buffers.values()) if self.broadcast_buffers else [])

    @property
    def process_group(self) -> ProcessGroup:
        """The ranks that hold a copy."""
        return groups.own(_NAME, self._group)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self.device_ids:
            inputs, kwargs = call_on_leaves((inputs, kwargs), "cuda")
        if not is_grad_enabled() or self.process_group.size() == 1:
            return self.module(*inputs, **kwargs)
        if not self.require_backward_grad_sync:
            if self._reducer:
                self._reducer.reset(armed=False)
            return self.module(*inputs, **kwargs)
        if not self._reducer or any(parameter.requires_grad for parameter in self._frozen):
            self._reducer = self._make_reducer()
        reducer = self._reducer
        reducer.reset(armed=True)
        if self.module.training:
            reducer.share_buffers()
        output = self.module(*inputs, **kwargs)
        # For a second backward pass, and for one that reaches no parameter on this rank.
        for tensor in _tensors_in(output):
            if tensor.grad_fn:
                tensor.register_hook(functools.partial(self._on_output_gradient, reducer))
        return output

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Gradients of forward passes made inside add up on each rank, until one made outside."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_reducer": None}

    def _on_output_gradient(self, reducer: Reducer, grad: Tensor) -> None:
        reducer.armed = True
        if self.find_unused_parameters:
            reducer.begin()

    def _replicated(self) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """The parameters and the buffers that all ranks should hold alike, by name."""
        dealt_out: set[int] = set()
        for layer in self.module.modules():
            if isinstance(layer, ModelParallelLinear):
                if set(layer.grid.ranks) != set(self.process_group.ranks):
                    raise ValueError(
                        f"{_NAME}: a ModelParallelLinear is on the {layer.grid}, but must be on "
                        f"all of the group's ranks, {self.process_group.ranks}"
                    )
                dealt_out.update(map(id, layer.parameters()))
        named = self.module.named_parameters()
        parameters = {name: tensor for name, tensor in named if id(tensor) not in dealt_out}
        return dict(parameters), dict(self.module.named_buffers())

    def _make_reducer(self) -> Reducer:
        parameters = self._replicated()[0].values()
        self._frozen = [parameter for parameter in parameters if not parameter.requires_grad]
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        layers = list(self.module.modules())
        tables = [layer for layer in layers if getattr(layer, "sparse", None) is True]
        sparse = {id(parameter) for layer in tables for parameter in layer.parameters(False)}
        # Buckets leave at different moments on different ranks, so they keep apart from the calls
        # that layers make during backward.
        lane = self.process_group.lane(f"{_NAME}.forward()")
        owners = layers if self.broadcast_buffers else []
        share_buffers = functools.partial(_share_buffers, lane, owners)
        return Reducer(trained, sparse, lane, self.bucket_bytes_cap, share_buffers)


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors_in(item)


def _check_same_model(group: ProcessGroup, tensors: dict[str, Tensor]) -> None:
    mine = [
        f"{name}: {staging.describe(tensor)}{' requiring grad' * tensor.requires_grad}"
        for name, tensor in tensors.items()
    ]
    models = group.run(f"{_NAME}()", lambda call: call.all_gather_objects(mine))
    for rank, model in zip(group.ranks, models, strict=True):
        for first, other in itertools.zip_longest(models[0], model, fillvalue="nothing"):
            if first != other:
                raise RuntimeError(
                    f"{_NAME} needs the same model on all ranks, but where rank {group.ranks[0]} "
                    f"has {first}, rank {rank} has {other}"
                )


def _share_buffers(group: ProcessGroup, layers: list[Module]) -> None:
    buffers = [buffer for layer in layers for buffer in layer._buffers.values()]
    _broadcast_together(group, [buffer for buffer in buffers if buffer is not None])


def _broadcast_together(group: ProcessGroup, tensors: list[Tensor]) -> None:
    """Broadcast many small tensors from the first rank, in one message."""
    tensors = [tensor for tensor in tensors if not tensor.is_sparse]  # they have no fixed size
    if not tensors:
        return
    owns = [as_bytes(staging.read(tensor)) for tensor in tensors]
    packed = np.concatenate(owns)
    what = f"{_NAME}'s broadcast of {len(tensors)} buffers in {packed.size} bytes"
    group.run(what, lambda call: call.broadcast(packed, 0))
    start = 0
    for tensor, own in zip(tensors, owns, strict=True):
        received, start = packed[start : start + own.size], start + own.size
        if received.tobytes() != own.tobytes():  # constant buffers may be expanded or read-only
            with staging.writing([tensor]) as (array,):
                as_bytes(array)[:] = received
