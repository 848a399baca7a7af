"""Data parallelism: each rank has the whole model and its own part of every batch."""

import contextlib
import functools
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from minitorch import distributed
from minitorch.autograd import is_grad_enabled
from minitorch.core import devices
from minitorch.core.nested import call_on_leaves
from minitorch.core.tensor import Tensor
from minitorch.distributed import ProcessGroup, groups, staging
from minitorch.distributed.algorithms.join import Join, Joinable, JoinHook
from minitorch.nn.modules.module import Module
from minitorch.nn.parallel.model_parallel import ModelParallelLinear
from minitorch.nn.parallel.reducer import Reducer
from minitorch.nn.parallel.replicas import NAME, Replicas
from minitorch.nn.parameter import is_lazy


class DistributedDataParallel(Module, Joinable):
    """Keeps the ranks' copies of `module` equal, by averaging their gradients during backward.

    The copies start from the parameters and buffers of the group's first rank, but for those that
    the module names in `_ddp_params_and_buffers_to_ignore`.
    """

    require_forward_param_sync = True  # whether the next forward pass broadcasts the buffers
    parameters_to_ignore: Collection[str] = frozenset()
    _replicas: Replicas | None = None
    _divide_by_initial_world_size = True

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
        *,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        super().__init__()
        if any(map(is_lazy, (*module.parameters(), *module.buffers()))):
            raise RuntimeError(f"{NAME}: the module has lazy layers. Call it on a batch first.")
        self.module, self.dim = module, dim
        gpus = [devices.resolve(NAME, device).index for device in device_ids or ()]
        self.device_ids = [index for index in gpus if index is not None] or None
        self.output_device = self.device_ids[0] if self.device_ids else None
        starts_alike = forward_sync_buffers is not None or broadcast_buffers is not False
        self.broadcast_buffers = starts_alike and forward_sync_buffers is not False
        self.parameters_to_ignore = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        self.bucket_bytes_cap = int((25 if bucket_cap_mb is None else bucket_cap_mb) * 2**20)
        self.find_unused_parameters = find_unused_parameters
        self.require_backward_grad_sync = True
        self._group = None if process_group is distributed.group.WORLD else process_group
        self._reducer: Reducer | None = None
        self._frozen: list[Tensor] = []
        group = self.process_group
        parameters, buffers = self._replicated(), self._shared_buffers() if starts_alike else {}
        if not any(p.requires_grad for p in self._heeded(module.named_parameters()).values()):
            raise RuntimeError(f"{NAME} is not needed: no parameter of the module requires grad")
        if init_sync:
            _check_same_model(group, parameters | buffers)
            for tensor in parameters.values():
                distributed.broadcast(tensor, group=group, group_src=0)
        if group.size() > 1:
            self._connect().share_buffers(list(buffers.values()) if init_sync else [], True)

    @staticmethod
    def _set_params_and_buffers_to_ignore_for_model(
        module: Module, params_and_buffers_to_ignore: Collection[str]
    ) -> None:
        """Name the tensors that each rank keeps to itself once `module` is wrapped."""
        vars(module)["_ddp_params_and_buffers_to_ignore"] = params_and_buffers_to_ignore

    @property
    def forward_sync_buffers(self) -> bool:
        """Whether forward passes broadcast the buffers: a newer name for `broadcast_buffers`."""
        return self.broadcast_buffers

    @forward_sync_buffers.setter
    def forward_sync_buffers(self, value: bool) -> None:
        self.broadcast_buffers = value

    @property
    def process_group(self) -> ProcessGroup:
        """The ranks that hold a copy."""
        return groups.own(NAME, self._group)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self.device_ids:
            inputs, kwargs = call_on_leaves((inputs, kwargs), "cuda")
        Join.notify_join_context(self)
        if self.process_group.size() == 1:
            return self.module(*inputs, **kwargs)
        averages, scale = is_grad_enabled() and self.require_backward_grad_sync, 1.0
        if self._join_context:
            busy = self._begin_uneven_step(is_busy=True, averages=averages)
            if averages and not self._divide_by_initial_world_size:
                scale = self.process_group.size() / len(busy)
        elif self.require_forward_param_sync and self.broadcast_buffers:
            self._sync_buffers(averages)
        else:
            self.require_forward_param_sync = averages
        if not averages:
            if self._reducer and is_grad_enabled():
                self._reducer.reset(armed=False)
            return self.module(*inputs, **kwargs)
        reducer = self._current_reducer()
        reducer.reset(armed=True)
        reducer.scale = scale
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

    def join(
        self,
        divide_by_initial_world_size: bool = True,
        enable: bool = True,
        throw_on_early_termination: bool = False,
    ) -> Join:
        """A `with` block around a loop in which the ranks may have unequally many batches.

        A rank that has finished adds zeros to the gradients, and in the end takes the model of one
        that went on longest. Without `divide_by_initial_world_size`, it counts in no average.
        """
        options = {"divide_by_initial_world_size": divide_by_initial_world_size}
        return Join([self], enable, throw_on_early_termination, **options)

    def join_hook(self, **kwargs: Any) -> JoinHook:
        self._divide_by_initial_world_size = kwargs.get("divide_by_initial_world_size", True)
        return _StandIn(self)

    @property
    def join_device(self) -> devices.device:
        return next(self.module.parameters()).device

    @property
    def join_process_group(self) -> ProcessGroup:
        return self.process_group

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | dict.fromkeys(("_reducer", "_replicas", "_join_context"))

    def _begin_uneven_step(self, is_busy: bool, averages: bool) -> list[int]:
        """The members that will average gradients. Buffers come from the last busy one."""
        shares = is_busy and self.require_forward_param_sync and self.broadcast_buffers
        averaging, sharing = self._connect().poll(averages, shares)
        if sharing:
            self._connect().copy_buffers(list(self._shared_buffers().values()), sharing[-1])
        self.require_forward_param_sync = bool(averaging)
        return averaging

    def _current_reducer(self) -> Reducer:
        self._connect().expect_this_thread()
        if not self._reducer or any(parameter.requires_grad for parameter in self._frozen):
            self._reducer = self._make_reducer()
        return self._reducer

    def _on_output_gradient(self, reducer: Reducer, grad: Tensor) -> None:
        reducer.armed = True
        if self.find_unused_parameters:
            reducer.begin()

    def _sync_buffers(self, again: bool) -> None:
        """A rank that evaluates alone gets none, so it goes on expecting them."""
        if buffers := list(self._shared_buffers().values()):
            trains = is_grad_enabled() and self.module.training
            if not (trains or self._connect().first_rank_takes_part()):
                return
            self._connect().share_buffers(buffers, again)
        self.require_forward_param_sync = again

    def _connect(self) -> Replicas:
        if self._replicas is None:  # a copy of the wrapper connects when it is first used
            self._replicas = Replicas(self.process_group)
        return self._replicas

    def _heeded(self, named: Iterable[tuple[str, Tensor]]) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in named if name not in self.parameters_to_ignore}

    def _shared_buffers(self) -> dict[str, Tensor]:
        return self._heeded(self.module.named_buffers())

    def _replicated(self) -> dict[str, Tensor]:
        """The parameters that all ranks should hold alike, by name."""
        dealt_out: set[int] = set()
        for layer in self.module.modules():
            if isinstance(layer, ModelParallelLinear):
                if set(layer.grid.ranks) != set(self.process_group.ranks):
                    raise ValueError(
                        f"{NAME}: a ModelParallelLinear is on the {layer.grid}, but must be on "
                        f"all of the group's ranks, {self.process_group.ranks}"
                    )
                dealt_out.update(map(id, layer.parameters()))
        named = self._heeded(self.module.named_parameters()).items()
        return {name: tensor for name, tensor in named if id(tensor) not in dealt_out}

    def _make_reducer(self) -> Reducer:
        parameters = self._replicated().values()
        self._frozen = [parameter for parameter in parameters if not parameter.requires_grad]
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        tables = [
            layer for layer in self.module.modules() if getattr(layer, "sparse", None) is True
        ]
        sparse = {id(parameter) for layer in tables for parameter in layer.parameters(False)}
        return Reducer(trained, sparse, self._connect(), self.bucket_bytes_cap)


class _StandIn(JoinHook):
    """Takes the place of a wrapper's forward and backward passes on a rank that has finished."""

    def __init__(self, model: DistributedDataParallel) -> None:
        self.model = model

    def main_hook(self) -> None:
        if self.model._begin_uneven_step(is_busy=False, averages=False):
            self.model._current_reducer().stand_in()

    def post_hook(self, is_last_joiner: bool) -> None:
        model, replicas = self.model, self.model._connect()
        source = replicas.poll(is_last_joiner)[0][-1]
        for tensor in model._replicated().values():
            distributed.broadcast(tensor, group=model.process_group, group_src=source)
        if model.broadcast_buffers:
            replicas.copy_buffers(list(model._shared_buffers().values()), source)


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
    models = group.run(f"{NAME}()", lambda call: call.all_gather_objects(mine))
    for rank, model in zip(group.ranks, models, strict=True):
        for first, other in itertools.zip_longest(models[0], model, fillvalue="nothing"):
            if first != other:
                raise RuntimeError(
                    f"{NAME} needs the same model on all ranks, but where rank {group.ranks[0]} "
                    f"has {first}, rank {rank} has {other}"
                )
