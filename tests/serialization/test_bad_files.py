"""A bad file gets an error that names the cause, and by default no code from a file runs."""

import argparse
import io
import pickle
import sys
import zipfile

import numpy as np
import pytest
import torch
from damage import members_of, tarred, zipped

import minitorch
from minitorch import serialization
from minitorch.serialization import CheckpointError


def saved(obj, lib=minitorch, **options):
    file = io.BytesIO()
    lib.save(obj, file, **options)
    return file.getvalue()


def load(data, **options):
    return minitorch.load(io.BytesIO(data), **options)


def sample():
    x = minitorch.arange(24.0).reshape(2, 3, 4)
    x.note = b"bytes"
    return {"x": x, "view": x[1].t(), "opaque": x.to_opaque("nCw16c"), "rest": [{1}, x.shape, 0.5]}


FOREIGN = {
    "empty": b"",
    "truncated or damaged": saved(sample())[:-30],
    "tar archive but not a checkpoint": tarred({"notes.txt": b"a"}),
    "float8_e5m2, which minitorch does not have": saved(torch.ones(1).to(torch.float8_e5m2), torch),
    "plain pickle": pickle.dumps([1]),
    "NumPy array": b"\x93NUMPY\x01\x00",
    "web page": b"<!DOCTYPE html>",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1",
    "safetensors file": b'\x08\0\0\0\0\0\0\0{"a": 1}',
    "not a checkpoint: it starts with b'hello'": b"hello",
    "no data.pkl": zipped({"a.npy": b""}),
    "TorchScript": zipped({"m/data.pkl": b"", "m/constants.pkl": b""}),
    "claim to hold": zipped({"m/data.pkl": bytes(10**6)}, zipfile.ZIP_DEFLATED),
    "QInt8Storage, which minitorch does not have": saved(
        torch.ones(1, dtype=torch.int8), torch, _use_new_zipfile_serialization=False
    ).replace(b"CharStorage", b"QInt8Storage"),
}


@pytest.mark.parametrize("cause", FOREIGN)
def test_the_error_names_the_file_and_the_cause(tmp_path, cause):
    (tmp_path / "bad.pt").write_bytes(FOREIGN[cause])
    with pytest.raises(CheckpointError, match=f"bad.pt: .*{cause}"):
        minitorch.load(tmp_path / "bad.pt")


@pytest.mark.parametrize(
    ("name", "is_zip"), [("a.pt", True), ("a.pt", False), ("a.safetensors", True)]
)
def test_every_truncation_is_noticed(tmp_path, name, is_zip):
    path = tmp_path / name
    minitorch.save({"x": minitorch.ones(3)}, path, _use_new_zipfile_serialization=is_zip)
    data = path.read_bytes()
    for length in range(1, len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(CheckpointError, match="truncated"):
            minitorch.load(path)


def test_a_view_outside_its_storage_is_refused():
    members = members_of(saved(minitorch.ones(77)[:5]))
    members["archive/data.pkl"] = members["archive/data.pkl"].replace(b"K\x05\x85", b"K\x4e\x85")
    with pytest.raises(CheckpointError, match=r"size \(78,\).*outside its storage of 77"):
        load(zipped(members))


class Calls:
    def __init__(self, function, *args):
        self.reduced = (function, args)

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("is_zip", [True, False])
def test_code_runs_only_when_asked(capsys, is_zip):
    data = saved(Calls(print, "ran"), _use_new_zipfile_serialization=is_zip)
    with pytest.raises(pickle.UnpicklingError, match=r"builtins\.print.*weights_only=False"):
        load(data)
    assert capsys.readouterr().out == ""
    load(data, weights_only=False)
    assert capsys.readouterr().out == "ran\n"


def test_a_named_module_is_not_imported():
    with pytest.raises(CheckpointError, match=r"this\.s"):
        load(zipped({"a/data.pkl": b"cthis\ns\n."}))
    assert "this" not in sys.modules


@pytest.mark.parametrize("function", [bytearray, bytes, minitorch.Tensor])
def test_a_small_file_cannot_ask_for_a_large_object(function):
    with pytest.raises(CheckpointError, match="wrong arguments"):
        load(saved(Calls(function, 10**8)))


def test_a_file_cannot_change_what_the_process_shares():
    with pytest.raises(CheckpointError, match="sets the state"):
        load(zipped({"a/data.pkl": b"ctorch\nfloat32\n}Vitemsize\nK\x01sb."}))
    assert minitorch.float32.itemsize == 4


def test_safe_globals_last_for_their_block_and_added_ones_until_cleared():
    options = argparse.Namespace(lr=0.1)
    data = saved(options)
    with serialization.safe_globals([argparse.Namespace]):
        assert load(data) == options
    with pytest.raises(CheckpointError, match=r"argparse\.Namespace"):
        load(data)
    serialization.add_safe_globals([(argparse.Namespace, "argparse.Namespace")])
    with serialization.safe_globals([(argparse.Namespace, "argparse.Namespace")]):
        assert len(serialization.get_safe_globals()) == 1
    assert load(data) == options
    serialization.clear_safe_globals()
    assert serialization.get_safe_globals() == []


def test_numpy_arrays_load_when_allowed():
    array = np.arange(3.0)
    data = saved(array)
    with serialization.safe_globals(
        [array.__reduce__()[0], np.ndarray, np.dtype, type(array.dtype)]
    ):
        np.testing.assert_array_equal(load(data), array)
    np.testing.assert_array_equal(load(data, weights_only=False), array)
