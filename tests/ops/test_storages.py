"""Storages, and tensors on memory that is already there."""

import copy
import pickle
import sys

import numpy as np
import pytest
import torch
from oracle import assert_same, check_raises

import minitorch as mt


def agree(function):
    assert_same(function(mt), function(torch))


def test_a_storage_shares_its_tensors_bytes():
    def edited(t):
        x = t.arange(6, dtype=t.int16)
        storage = x[2:].untyped_storage()
        storage[0] = 9
        storage[4:8].fill_(1)
        storage[8:].copy_(t.UntypedStorage([7, 0, 8, 0]))
        storage.clone().fill_(0)
        return x, len(storage), storage[-2], list(storage[:3]), repr(storage[:2]), t.typename(x)

    agree(edited)


@pytest.mark.filterwarnings("ignore:TypedStorage")
def test_a_typed_storage_counts_elements():
    def described(t):
        storage = t.arange(4.0)[1:].storage()
        return storage.tolist(), storage.untyped().size(), repr(storage), t.is_storage(storage)

    agree(described)


def test_getsizeof_counts_the_memory():
    assert 4000 <= sys.getsizeof(mt.ones(1000).untyped_storage()) < 4200


def test_storages_copy_and_pickle():
    storage = mt.UntypedStorage([1, 2, 3])
    for twin in (copy.copy(storage), copy.deepcopy(storage), pickle.loads(pickle.dumps(storage))):
        assert twin.tolist() == [1, 2, 3] and twin.data_ptr() != storage.data_ptr()


@pytest.mark.parametrize("shared", [False, True])
def test_writes_reach_a_file_only_if_it_is_shared(tmp_path, shared):
    path = tmp_path / "numbers"
    np.arange(4, dtype="f4").tofile(path)
    x = mt.from_file(path, shared, 3).add_(1)
    assert x.tolist() == [1, 2, 3]
    assert np.fromfile(path, "f4").tolist() == ([1, 2, 3, 3] if shared else [0, 1, 2, 3])


def test_a_short_or_missing_file_raises_unless_it_is_shared(tmp_path):
    path = str(tmp_path / "numbers")
    check_raises(lambda t: t.from_file(path, size=2))
    assert mt.from_file(path, True, 2).tolist() == [0, 0]
    check_raises(lambda t: t.UntypedStorage.from_file(path, False, 9))


def test_unaligned_slices_of_a_file_become_tensors(tmp_path):
    path = tmp_path / "weights"
    path.write_bytes(b"abc" + np.arange(4, dtype="f8").tobytes())

    def read(t):
        storage = t.UntypedStorage.from_file(str(path), False, 35)
        return t.asarray(storage[3:], dtype=t.uint8).view(t.float64).reshape(2, 2) * 2

    agree(read)


def test_views_of_unaligned_memory_share_writes():
    raw = mt.from_numpy(np.zeros(9, "u1")[1:])
    raw.view(mt.int32).fill_(1)
    assert raw.tolist() == [1, 0, 0, 0] * 2


@pytest.mark.parametrize(
    "arguments",
    [
        lambda x: (),
        lambda x: (x[1:],),
        lambda x: (x.untyped_storage(),),
        lambda x: (x.untyped_storage(), 1, (2, 2), (1, 2)),
        lambda x: (x[1:], 1, (3,), (1,)),
    ],
)
def test_set_takes_over_memory(arguments):
    def shared(t):
        x = t.arange(6.0)
        y = t.ones(2).set_(*arguments(x)).neg_()
        return x, y, y.storage_offset(), y.is_set_to(x)

    agree(shared)


def test_set_grows_a_storage_and_resize_keeps_its_tensors():
    x = mt.arange(2.0)
    mt.empty(0).set_(x.untyped_storage(), 1, (4,)).fill_(7)
    assert x.tolist() == [0, 7] and len(x.storage()) == 5
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="inside its storage"):
        x + 1


def test_set_refuses_other_dtypes_and_history():
    check_raises(lambda t, x: x.set_(x.double()), (2,))
    check_raises(lambda t, x: x.set_(t.ones(2)), (2,), grad=True)


@pytest.mark.parametrize("copies", [None, True, False])
@pytest.mark.parametrize("wrap", [np.asarray, memoryview])
def test_asarray_shares_unless_told_to_copy(wrap, copies):
    def written(t):
        array = np.ones(2, "f4")
        return t.asarray(wrap(array), copy=copies).add_(1), array.tolist()

    agree(written)


def test_asarray_converts():
    agree(lambda t: [t.asarray(x) for x in ([1, 2], 1.5, np.float64(2))])
    agree(lambda t: t.asarray(bytearray(b"ab"), dtype=t.int8))
    agree(lambda t: t.asarray(t.ones(2), dtype=t.float64, requires_grad=True).requires_grad)
    check_raises(lambda t: t.asarray([1], copy=False))
    check_raises(lambda t: t.asarray(t.ones(2), dtype=t.int32, copy=False))


@pytest.mark.filterwarnings("ignore:TypedStorage")
def test_the_old_storage_classes():
    agree(lambda t: t.ByteTensor(t.ByteStorage.from_buffer(b"abc")))
    agree(lambda t: t.ShortStorage.from_buffer(b"\x01\x00", "big").tolist())
    agree(lambda t: [isinstance(t.ones(1).storage(), x) for x in (t.FloatStorage, t.IntStorage)])
    check_raises(lambda t: t.FloatTensor(t.IntStorage(2)))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "bool", "complex64"])
@pytest.mark.parametrize("source, target", [(mt, torch), (torch, mt), (mt, mt)])
@pytest.mark.parametrize("as_capsule", [False, True])
def test_dlpack_shares_writable_memory(source, target, dtype, as_capsule):
    x = source.ones(3, 4, dtype=getattr(source, dtype)).t()[1:]
    y = target.utils.dlpack.from_dlpack(source.utils.dlpack.to_dlpack(x) if as_capsule else x)
    assert (y.dtype, y.stride()) == (getattr(target, dtype), x.stride())
    y.zero_()
    assert not x.any()


def test_a_capsule_serves_once_and_keeps_its_memory():
    capsule = mt.to_dlpack(mt.arange(1000.0))
    x = mt.from_dlpack(capsule)
    with pytest.raises(RuntimeError, match="consumed"):
        mt.from_dlpack(capsule)
    del capsule
    mt.zeros(1000)
    assert x.tolist() == list(range(1000))
