"""What a call must be like when one of its tensors is on the meta device."""

from minitorch.core import devices, keys
from minitorch.core.specs import Spec
from minitorch.planning.calls import Call


def check_operands(call: Call) -> None:
    """On the CPU, a 0-d tensor counts as a number, and indices into the first operand may stay."""
    op, tensors = call.op, call.tensors
    if op.name == "copy_":  # its rule says which way values may go
        return
    if call.key & keys.LAYOUTS or op.name == "to_opaque":
        raise NotImplementedError(
            f"{op.name}: the meta device has only strided tensors. Call to_dense() first."
        )
    if op.name == "to_device":
        return
    written = call.mutated_slots() if call.requests or op.returns_mutated else []
    written += [call.slot_of_target(0)] if call.writes else []
    takes_indices = not op.formula and tensors and tensors[0].device is devices.meta
    for slot, tensor in enumerate(tensors):
        is_index = takes_indices and slot >= call.first_slots[1] and tensor._key & keys.INTEGRAL
        may_stay = (is_index or not tensor.ndim) and slot not in written
        if tensor.device is not devices.meta and not (may_stay and tensor.device is devices.cpu):
            raise devices.mismatch(op.name, devices.meta, tensor.device)


def moved(spec: Spec) -> Spec:
    return Spec(spec.shape, spec.strides, spec.dtype, devices.meta, spec.layout)


def needs_values(op: str) -> NotImplementedError:
    return NotImplementedError(
        f"{op} cannot run on the meta device, for only values tell what it returns"
    )
