"""Many parameters as one vector."""

from collections.abc import Iterable

from minitorch import ops
from minitorch.core.tensor import Tensor


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """All the elements, one parameter after another."""
    return ops.cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter a view of its part of `vec`. An opaque one gets a copy."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"vector_to_parameters needs a Tensor, but got a {type(vec).__name__}")
    parameters = list(parameters)
    sizes = [parameter.numel() for parameter in parameters]
    if len(vec) < sum(sizes):
        raise RuntimeError(f"the parameters have {sum(sizes)} elements, but the vector {len(vec)}")
    parts = vec.detach().to_dense()[: sum(sizes)].split(sizes)
    for parameter, part in zip(parameters, parts, strict=True):
        values = part.view_as(parameter)
        parameter.data = values.to_opaque(parameter.format) if parameter.is_opaque else values
