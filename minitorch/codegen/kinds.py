"""The types that a schema may use, and how generated code checks and converts each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    annotation: str
    convert: str = ""  # a function of ops/arguments.py, which raises if the value will not do
    ready: str = ""  # a test, on {}, that there is nothing to convert
    fits: str = "True"  # a test, on {}, that picks among overloads
    is_tensor: bool = False
    role: str = "v"  # how it enters a call's key: see native/core/call.h


_IS_TENSOR = "isinstance({}, Tensor)"
_IS_INTEGER = "(arguments.is_integer({}) and not isinstance({}, Tensor))"
_IS_NUMBER = "arguments.is_number({})"
_TENSOR = Kind("Tensor", "tensor", _IS_TENSOR, _IS_TENSOR, is_tensor=True)

KINDS = {
    "Tensor": _TENSOR,
    "Data": _TENSOR,  # a tensor through which no gradient flows, such as an index
    "Mask": Kind("Tensor", "mask", fits=_IS_TENSOR, is_tensor=True),  # no gradient, no promotion
    "Scalar": Kind("Number", "number", "type({}) in arguments.NUMBERS", _IS_NUMBER, role="n"),
    "int": Kind("int", "integer", "type({}) is int", _IS_INTEGER),
    "float": Kind("float", "real", "type({}) is float", _IS_NUMBER, role="n"),
    "Position": Kind("int", "integer", "type({}) is int", _IS_INTEGER, role="p"),  # moves a view
    "bool": Kind("bool", "boolean", "type({}) is bool", "isinstance({}, bool)"),
    "str": Kind("str", "string", "type({}) is str", "isinstance({}, str)"),
    "Dim": Kind("int", "dim", fits=_IS_INTEGER),  # of the first tensor; arrives non-negative
    "Dims": Kind("int | Sequence[int] | None", "dims"),  # arrives as a sorted tuple; None is all
    "ScalarType": Kind("dtype", "scalar_type"),
    "MemoryFormat": Kind("memory_format", "order_name"),
    "Device": Kind("Any", "device"),  # arrives resolved, and has a part in the dispatch key
    "Generator": Kind("Generator", "generator"),
    "object": Kind("Any"),  # a record that an op's Python wrapper hands to its kernels
}
