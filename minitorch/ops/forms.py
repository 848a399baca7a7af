"""Former home of these names."""

from minitorch.ops.declaration import declare
from minitorch.ops.precision import as_float, guarded_power, widened, widened_float

__all__ = ["as_float", "declare", "guarded_power", "widened", "widened_float"]
