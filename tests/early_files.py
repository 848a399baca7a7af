"""One state dict, spelled out as Python 2 and early versions of PyTorch saved it from a GPU."""

import pickle
import struct

from damage import before_zip, tarred

VALUES = {"weight": [[0, 1, 2], [3, 4, 5]], "bias": [3, 4]}
STORAGE = struct.pack("<q6f", 6, *range(6))


def text(word):
    """Python 2's `str`."""
    word = word.encode("latin1")
    return pickle.SHORT_BINSTRING + bytes([len(word)]) + word


def number(n):
    return pickle.LONG1 + b"\1" + bytes([n])


def group(*items):
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def listed(*items):
    return pickle.EMPTY_LIST + pickle.MARK + b"".join(items) + pickle.APPENDS


def named(path):
    return "c{}\n{}\n".format(*path.rsplit(".", 1)).encode()


def call(path, *args):
    return named(path) + group(*args) + pickle.REDUCE


def whole(value):
    return b"\x80\2" + value + pickle.STOP


def geometry(view, offset, size, stride):
    fields = text("storage"), named("torch.FloatStorage"), text("7"), text("cuda:1"), number(6)
    storage = group(*fields, view) + pickle.BINPERSID
    return storage, number(offset), group(*map(number, size)), group(*map(number, stride))


WEIGHT = geometry(pickle.NONE, 0, (2, 3), (3, 1))
BIAS = geometry(group(text("8"), number(2), number(3)), 1, (2,), (1,))  # in a part of the storage
NO_HOOKS = call("collections.OrderedDict", listed())


def state_dict(weight, bias):
    items = listed(listed(text("weight"), weight), listed(text("bias"), bias))
    metadata = b"}" + text("_metadata") + NO_HOOKS + pickle.SETITEM
    return whole(call("collections.OrderedDict", items) + metadata + pickle.BUILD)


def with_state(empty, *state):
    return empty + group(*state) + pickle.BUILD


def variable(empty, tensor):
    return with_state(empty, tensor, pickle.NONE, pickle.NONE, pickle.NEWTRUE, pickle.NEWFALSE)


def v1(parts):
    return call("torch._utils._rebuild_tensor", *parts)


def v2(parts, hooks):
    return call("torch._utils._rebuild_tensor_v2", *parts, pickle.NEWFALSE, hooks)


PARAMETER = "torch.nn.parameter.Parameter"
PICKLES = {
    "0.1": state_dict(
        variable(call(PARAMETER), with_state(call("torch.FloatTensor"), *WEIGHT)),
        with_state(call("torch.FloatTensor"), *BIAS),
    ),
    "0.3": state_dict(variable(named(PARAMETER) + b")" + pickle.NEWOBJ, v1(WEIGHT)), v1(BIAS)),
    "0.4": state_dict(
        call(PARAMETER, v2(WEIGHT, pickle.NONE), pickle.NEWTRUE), v2(BIAS, pickle.NONE)
    ),
    "1.0": state_dict(
        call("torch._utils._rebuild_parameter", v2(WEIGHT, NO_HOOKS), pickle.NEWTRUE, NO_HOOKS),
        v2(BIAS, NO_HOOKS),
    ),
}


def tar_tensor(key, storage, offset, size, stride):
    head = whole(group(number(key), number(storage), named("torch.cuda.FloatTensor")))
    return head + struct.pack(f"<i4x{2 * len(size) + 1}q", len(size), *size, *stride, offset)


TAR_MEMBERS = {
    "sys_info": whole(pickle.EMPTY_DICT),
    "pickle": state_dict(
        variable(call(PARAMETER), text("1") + pickle.BINPERSID), text("2") + pickle.BINPERSID
    ),
    "tensors": whole(number(2))
    + tar_tensor(1, 7, 0, (2, 3), (3, 1))
    + tar_tensor(2, 8, 1, (2,), (1,)),
    "storages": whole(number(1))
    + whole(group(number(7), text("cuda:1"), named("torch.FloatStorage")))
    + STORAGE
    + pickle.dumps([(8, 7, 2, 3)], 2),
}
EARLY_FILES = {version: before_zip(p, ["7"], STORAGE) for version, p in PICKLES.items()}
EARLY_FILES["tar"] = tarred(TAR_MEMBERS)
