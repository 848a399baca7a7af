"""Attributes that some of PyTorch's layers need and ours do not keep.

They go into the file, so that a whole model that was saved here runs there.
"""

from collections.abc import Callable
from typing import Any


def _recurrent(layer: Any) -> dict[str, Any]:
    names = [name for group in layer._all_weights for name in group]
    return {"_flat_weights_names": names, "_flat_weights": [getattr(layer, n, None) for n in names]}


# By the name of the class, for `nn` is a layer above this one.
_EXTRAS: dict[str, Callable[[Any], dict[str, Any]]] = {
    "RNNBase": _recurrent,
    "TransformerEncoderLayer": lambda layer: {"activation_relu_or_gelu": 0},  # no fused path
}


def extra_state(obj: Any) -> dict[str, Any]:
    """What to add to the pickled state of `obj`. For most objects, nothing."""
    for cls in type(obj).__mro__:
        if cls.__name__ in _EXTRAS and cls.__module__.startswith("minitorch.nn."):
            return _EXTRAS[cls.__name__](obj)
    return {}
