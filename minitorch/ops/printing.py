"""Tensors as text, character for character as PyTorch prints them."""

import math
from typing import Any, NamedTuple

import numpy as np

from minitorch.core import dtypes
from minitorch.core.gpu_storage import host_values
from minitorch.core.layouts import strided
from minitorch.core.tensor import Tensor
from minitorch.core.wrappers import all_samples, is_batched, wrapper_of
from minitorch.ops.compressed import parts_of
from minitorch.ops.declaration import declare

__all__ = ["set_printoptions"]


class _Options(NamedTuple):
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_PROFILES = {
    "default": _Options(),
    "short": _Options(precision=2, edgeitems=2),
    "full": _Options(threshold=math.inf),
}
_options = _Options()


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print. Above `threshold` elements, only `edgeitems` show at each end."""
    global _options
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"set_printoptions: profile {profile!r} is not one of {list(_PROFILES)}")
    given = zip(_Options._fields, (precision, threshold, edgeitems, linewidth), strict=False)
    changes: dict[str, Any] = {name: value for name, value in given if value is not None}
    _options = (_PROFILES[profile] if profile else _options)._replace(sci_mode=sci_mode, **changes)


def _float_format(magnitudes: np.ndarray) -> str:
    """The one format that suits all of these finite values above zero."""
    if not magnitudes.size:
        return "#.0f"
    least, most = float(magnitudes.min()), float(magnitudes.max())
    scientific = _options.sci_mode
    if scientific is None:
        scientific = most / least > 1000 or most > 1e8 or least < 1e-4
    if scientific:
        return f".{_options.precision}e"
    return "#.0f" if (magnitudes % 1 == 0).all() else f".{_options.precision}f"


def _complex_cells(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Each part has a format of its own, and the real one alone is padded."""
    (real, real_width), (imag, imag_width) = (_cells(x, True) for x in (values.real, values.imag))
    texts = [
        f"{a}{'' if b.lstrip().startswith('-') else '+'}{b.lstrip()}j"
        for a, b in zip(real.flat, imag.flat, strict=True)
    ]
    return np.array(texts, object).reshape(values.shape), real_width + imag_width + 1


def _cells(values: np.ndarray, is_float: bool) -> tuple[np.ndarray, int]:
    """Each element as text, and the width of a column. Zero, NaN and infinity widen no column."""
    flat = values.astype(np.float64).ravel() if is_float else values.ravel()
    ordinary = np.isfinite(flat) & (flat != 0) if is_float else np.ones(flat.shape, bool)
    style = _float_format(np.abs(flat[ordinary])) if is_float else ""
    texts = np.array([format(value, style) for value in flat.tolist()], object)
    width = max(map(len, texts[ordinary]), default=1)
    return np.array([text.rjust(width) for text in texts], object).reshape(values.shape), width


def _nested(cells: np.ndarray, width: int, gaps: list[bool], indent: int) -> str:
    """Bracketed rows. `gaps` tells for each dimension whether its middle was left out."""
    margin = " " * (indent + 1)
    if cells.ndim > 1:
        items = [_nested(row, width, gaps[1:], indent + 1) for row in cells]
    else:
        items = list(cells)
    if gaps[0]:
        items.insert(_options.edgeitems, " ..." if cells.ndim == 1 and items else "...")
    if cells.ndim == 1:
        count = max(1, (_options.linewidth - indent) // (width + 2))
        items = [", ".join(items[start : start + count]) for start in range(0, len(items), count)]
    return "[" + ("," + "\n" * max(cells.ndim - 1, 1) + margin).join(items) + "]"


def _body(tensor: Tensor, indent: int) -> str:
    if tensor.is_meta:
        return "..."
    if not tensor.numel():
        return "[]"
    values, edge = host_values(tensor.detach().to_dense()), _options.edgeitems
    gaps = [values.size > _options.threshold and size > 2 * edge for size in values.shape]
    for dim in np.flatnonzero(gaps):
        values = values[(*[slice(None)] * dim, np.r_[:edge, -edge:0])]
    if tensor.dtype.is_complex:
        cells, width = _complex_cells(values)
    else:
        cells, width = _cells(values, tensor.dtype.is_floating_point)
    return _nested(cells, width, gaps, indent) if cells.ndim else cells.item()


def _sparse_body(tensor: Tensor, indent: int) -> str:
    parts = []
    named = {"indices": tensor._indices(), "values": tensor._values()}
    for name, part in (named if tensor.is_sparse else parts_of(tensor)).items():
        opening = f"{name}=tensor("
        size = "" if part.numel() else f", size={part._shape}"
        parts.append(f"{opening}{_body(part, indent + len(opening))}{size})")
    return (",\n" + " " * indent).join(parts)


def _suffixes(tensor: Tensor) -> list[str]:
    """What the elements alone do not tell."""
    suffixes = [] if tensor.is_cpu else [f"device='{tensor.device}'"]
    implied = [dtypes.get_default_dtype(), dtypes.of_number(1j), dtypes.int64, dtypes.bool_]
    if tensor.layout.is_sparse:
        suffixes += [f"size={tensor._shape}", f"nnz={tensor._nnz()}"]
    elif not tensor.numel() or tensor.is_meta:
        suffixes += [f"size={tensor._shape}"] if tensor.ndim != 1 or tensor.is_meta else []
        implied = implied[:1]
    if tensor.dtype not in implied:
        suffixes.append(f"dtype={tensor.dtype}")
    if tensor.layout is not strided:
        suffixes.append(f"layout={tensor.layout}")
    if wrapper := wrapper_of(tensor):
        suffixes.append(f"tangent={wrapper.parts[1]}")
    if tensor.grad_fn is not None:
        suffixes.append(f"grad_fn=<{type(tensor.grad_fn).__name__}>")
    elif tensor.requires_grad:
        suffixes.append("requires_grad=True")
    return suffixes


@declare("method", pure=False)
def __repr__(self: Tensor) -> str:
    """The tensor as text."""
    if is_batched(self):
        return f"BatchedTensor(shape={self._shape}, samples=\n{all_samples(self)})"
    kind = type(self).__name__
    text = "tensor(" if kind in ("Tensor", "Parameter") else f"{kind}("
    indent = len(text)
    text += _sparse_body(self, indent) if self.layout.is_sparse else _body(self, indent)
    column = math.inf if self.is_sparse else len(text) - text.rfind("\n") + 1
    for suffix in _suffixes(self):
        column += len(suffix) + 2
        if column > _options.linewidth:
            text, column = f"{text},\n{' ' * indent}{suffix}", indent + len(suffix)
        else:
            text += f", {suffix}"
    return f"Parameter({text}))" if vars(self).get("_is_param") else f"{text})"
