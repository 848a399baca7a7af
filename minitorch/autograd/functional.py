"""Derivatives of a function of tensors at one point. `minitorch.func` has forms that compose.

`inputs` are a tensor or a tuple of them, as is what `func` returns, and results nest likewise. With
`create_graph` they can be differentiated. With `strict`, an output that does not depend on an input
raises, instead of giving zeros.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from minitorch.autograd.entry import grad
from minitorch.autograd.grad_mode import enable_grad
from minitorch.autograd.variables import variable, without_history
from minitorch.core.nested import as_tuple
from minitorch.core.tensor import Tensor
from minitorch.func.derivatives import basis, by_tensor, jacfwd
from minitorch.func.mapping import vmap
from minitorch.ops.creation import zeros_like
from minitorch.ops.joining import stack
from minitorch.utils._pytree import tree_map

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

Func = Callable[..., Any]
Tensors = tuple[Tensor, ...]


def _tensors(op: str, role: str, value: Any) -> Tensors:
    for item in as_tuple(value):
        if not isinstance(item, Tensor):
            raise TypeError(
                f"{op}: the {role} must be a Tensor or a tuple of Tensors, but got "
                f"{type(item).__name__}"
            )
    return as_tuple(value)


def _nested_like(model: Any, items: Sequence[Any]) -> Any:
    return tuple(items) if isinstance(model, tuple) else items[0]


class _Run:
    """`func` at `inputs`. It and its methods need grad mode on."""

    def __init__(self, op: str, func: Func, inputs: Any, create_graph: bool, strict: bool) -> None:
        self.op, self.create_graph, self.strict = op, create_graph, strict
        self.inputs = tuple(map(variable, self.finished(_tensors(op, "inputs", inputs))))
        self.returned = func(*self.inputs)
        self.outputs = _tensors(op, "outputs of the function", self.returned)

    def finished(self, tensors: Sequence[Tensor]) -> Tensors:
        return tuple(tensors if self.create_graph else map(without_history, tensors))

    def with_output(self, model: Any, products: Sequence[Tensor]) -> tuple[Any, Any]:
        output = _nested_like(self.returned, self.finished(self.outputs))
        return output, _nested_like(model, self.finished(products))

    def vectors(self, v: Any, models: Tensors) -> Tensors:
        if v is None:
            if len(models) != 1 or models[0].numel() != 1:
                raise RuntimeError(f"{self.op}: v can only be None where it has a single element")
            return (models[0].new_ones(models[0]._shape),)
        vectors = _tensors(self.op, "v", v)
        found, wanted = ([list(x._shape) for x in group] for group in (vectors, models))
        if found != wanted:
            raise RuntimeError(f"{self.op}: v has invalid size: should be {wanted} but got {found}")
        return vectors

    def pull(
        self, outputs: Tensors, inputs: Tensors, seeds: Sequence[Any], create_graph: bool
    ) -> Tensors:
        pairs = [pair for pair in zip(outputs, seeds, strict=True) if pair[0].requires_grad]
        found: Sequence[Tensor | None] = [None] * len(inputs)
        if pairs:
            roots, given = zip(*pairs, strict=True)
            found = grad(roots, inputs, given, True, create_graph, allow_unused=True)
        if self.strict and (len(pairs) < len(outputs) or any(g is None for g in found)):
            raise RuntimeError(
                f"{self.op}: an output of the function, or its derivative, is independent of an "
                "input. That is not allowed with strict=True."
            )
        return tuple(
            [zeros_like(x) if g is None else g for x, g in zip(inputs, found, strict=True)]
        )

    def push(self, outputs: Tensors, vectors: Tensors) -> Tensors:
        """Backward is linear in its seeds, so its own backward is the forward derivative."""
        seeds = tuple([zeros_like(y, requires_grad=y.dtype.is_inexact) for y in outputs])
        gradients = self.pull(outputs, self.inputs, seeds, True)
        return self.pull(gradients, seeds, vectors, self.create_graph)

    def gradients(self) -> Tensors:
        if isinstance(self.returned, tuple) or self.returned.numel() != 1:
            raise RuntimeError(
                f"{self.op}: the function should return a Tensor of a single element"
            )
        return self.pull(self.outputs, self.inputs, [None], True)

    def rows(self, output: Tensor) -> list[Tensor]:
        """The Jacobian of one output for each input, by a backward pass for each element."""
        found = []
        for index in range(output.numel()):
            seeds = [seed[0] for seed in basis([output], index, 1)]
            found.append(self.pull((output,), self.inputs, seeds, self.create_graph))
        shapes = [(*output._shape, *x._shape) for x in self.inputs]
        if not found:
            return [x.new_zeros(shape) for x, shape in zip(self.inputs, shapes, strict=True)]
        columns = zip(zip(*found, strict=True), shapes, strict=True)
        return [stack(rows).reshape(shape) for rows, shape in columns]

    def all_rows(self) -> list[Sequence[Tensor]]:
        """`rows` of every output, by one batched pass."""
        pull = functools.partial(self.pull, self.outputs, self.inputs)
        seeds = basis(self.outputs, 0, sum(y.numel() for y in self.outputs))
        matrices = vmap(pull)(seeds, create_graph=self.create_graph)
        return list(zip(*[by_tensor(matrix, 0, self.outputs) for matrix in matrices], strict=True))


@enable_grad()
def vjp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """`func(*inputs)`, and the product of `v`, which is like that, with the Jacobian."""
    run = _Run("vjp", func, inputs, create_graph, strict)
    seeds = run.vectors(v, run.outputs)
    return run.with_output(inputs, run.pull(run.outputs, run.inputs, seeds, create_graph))


@enable_grad()
def jvp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """`func(*inputs)`, and the product of the Jacobian with `v`, which is like the inputs."""
    run = _Run("jvp", func, inputs, create_graph, strict)
    return run.with_output(run.returned, run.push(run.outputs, run.vectors(v, run.inputs)))


@enable_grad()
def vhp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The one number `func(*inputs)`, and the product of `v` with the Hessian."""
    run = _Run("vhp", func, inputs, create_graph, strict)
    seeds = run.vectors(v, run.inputs)
    return run.with_output(inputs, run.pull(run.gradients(), run.inputs, seeds, create_graph))


@enable_grad()
def hvp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """As `vhp`, with `v` on the right. For a smooth function it is the same, and slower."""
    run = _Run("hvp", func, inputs, create_graph, strict)
    return run.with_output(inputs, run.push(run.gradients(), run.vectors(v, run.inputs)))


@enable_grad()
def jacobian(
    func: Func,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """For each output and then each input, the derivatives, as (*output.shape, *input.shape).

    With `vectorize`, one batched pass gives them all. That may be a "forward-mode" one.
    """
    if strategy not in ("forward-mode", "reverse-mode"):
        raise AssertionError(f'strategy must be "forward-mode" or "reverse-mode", not {strategy!r}')
    if strict and vectorize:
        raise RuntimeError("jacobian: strict=True and vectorize=True are not supported together")
    if strategy == "forward-mode":
        if create_graph or not vectorize:
            raise NotImplementedError("forward-mode needs vectorize=True and create_graph=False")
        primals = _tensors("jacobian", "inputs", inputs)
        argnums = _nested_like(inputs, range(len(primals)))
        return tree_map(without_history, jacfwd(func, argnums)(*primals))
    run = _Run("jacobian", func, inputs, create_graph, strict)
    blocks = run.all_rows() if vectorize else map(run.rows, run.outputs)
    return _nested_like(run.returned, [_nested_like(inputs, run.finished(row)) for row in blocks])


def hessian(
    func: Func,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """For each pair of inputs, the second derivatives of the one number that `func` returns."""

    def gradients(*args: Tensor) -> Any:
        return _nested_like(inputs, _Run("hessian", func, args, True, strict).gradients())

    return jacobian(gradients, inputs, create_graph, strict, vectorize, outer_jacobian_strategy)
