"""Checkpoints move between the two libraries, in each direction, and within ours."""

import collections
import io
import zipfile

import numpy as np
import pytest
import torch
from oracle import assert_same, through_convolution

import minitorch

DTYPES = ["float32", "float64", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8"]
DTYPES += ["bool", "complex64", "complex128", "uint16", "uint32", "uint64"]


def saved(lib, obj):
    file = io.BytesIO()
    lib.save(obj, file)
    file.seek(0)
    return file


def moved(libs, make, **options):
    """What `make` gives in the writer, as the reader loads it, checked against PyTorch's own."""
    writer, reader = libs
    loaded = reader.load(saved(writer, make(writer)), **options)
    assert_same(*((loaded, make(torch)) if reader is minitorch else (make(minitorch), loaded)), 0)
    return loaded


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_and_odd_shapes(libs, dtype):
    def make(t):
        x = t.arange(24).reshape(2, 3, 4).to(getattr(t, dtype))
        return [x, x[1, 2, 3].clone(), x[:0], x.new_empty(0, 3), x.permute(2, 0, 1)[1:]]

    moved(libs, make)


def test_a_pending_conjugation_is_carried_out(libs):
    def make(t):
        z = t.tensor([1 + 2j, 3 - 4j])
        return [z, z.conj(), z.conj()[1:], z.clone().conj().imag]

    moved(libs, make)


def test_views_keep_their_strides_and_share_memory(libs):
    def make(t):
        base = t.arange(24.0).reshape(4, 6)
        return [base, base.t(), base[1:, ::2], base[2].expand(5, 6), base.data, base]

    loaded = moved(libs, make)
    for ours, theirs in zip(loaded, make(torch), strict=True):
        assert (ours.stride(), ours.storage_offset()) == (theirs.stride(), theirs.storage_offset())
    loaded[0].fill_(7)
    assert all((view == 7).all() for view in loaded)
    assert loaded[0] is loaded[-1]


def test_plain_data(libs):
    plain = {
        "numbers": [1, -(2**100), 0.5, True, None, 1j],
        "text": ("ünï", b"\x00\xff", bytearray(b"ab")),
        "sets": {1, 2},
        "counter": collections.Counter("aab"),
        "ordered": collections.OrderedDict(b=1, a=2),
    }
    writer, reader = libs

    def constants(t):
        return [t.bfloat16, t.bool, t.device("cpu"), t.Size([2, 3]), t.strided, t._mkldnn]

    loaded, found = reader.load(saved(writer, (plain, constants(writer))))
    assert loaded == plain
    assert found == constants(reader)
    assert type(found[3]) is reader.Size


def test_requires_grad_and_attributes(libs):
    def make(t):
        tagged = t.ones(2)
        tagged.note = "kept"
        return [t.ones(2, requires_grad=True) * 2, tagged]

    computed, tagged = moved(libs, make)
    assert computed.requires_grad and computed.is_leaf
    assert tagged.note == "kept" and not tagged.requires_grad


@pytest.mark.parametrize("order", ["contiguous_format", "channels_last"])
def test_the_output_of_a_convolution_is_stored_with_its_strides(libs, order):
    def make(t):
        x = t.arange(2 * 17 * 6.0).reshape(2, 17, 3, 2)
        return through_convolution(t, x.contiguous(memory_format=getattr(t, order)))

    assert moved(libs, make).stride() == make(torch).stride()


@pytest.mark.parametrize("format", ["plain", "nChw16c"])
def test_opaque_tensors_are_ordinary_in_pytorch_and_opaque_here(format):
    values = np.arange(2 * 17 * 6, dtype=np.float32).reshape(2, 17, 3, 2)
    opaque = minitorch.from_numpy(values).to_opaque(format)
    theirs = torch.load(saved(minitorch, opaque))
    assert theirs.is_contiguous()
    np.testing.assert_array_equal(theirs.numpy(), values)
    ours, alias = minitorch.load(saved(minitorch, [opaque, opaque.detach()]))
    assert (ours.is_opaque, ours.format, opaque.format) == (True, format, format)
    alias.add_(1)
    np.testing.assert_array_equal(ours.to_dense().numpy(), values + 1)


def test_one_storage_seen_as_two_dtypes_keeps_its_values():
    x = minitorch.arange(9, dtype=minitorch.uint8)
    views = [x, x[4:8].view(minitorch.int32)]
    assert_same(views, torch.load(saved(minitorch, views)))


def test_numpy_scalars_and_the_version_become_plain_values():
    extras = [np.float64(0.5), np.float32(2), np.int64(3), np.True_, minitorch.version.__version__]
    for reader in (torch, minitorch):
        loaded = reader.load(saved(minitorch, extras))
        assert loaded == [0.5, 2.0, 3, True, "2.13.0"]
        assert list(map(type, loaded)) == [float, float, int, bool, str]
    assert minitorch.load(saved(torch, torch.__version__)) == str(torch.__version__)


def test_pytorch_can_map_our_file_and_finds_it_aligned(tmp_path):
    tensors = [minitorch.arange(n + 1.0) for n in range(12)]
    minitorch.save(tensors, tmp_path / "a.pt")
    mapped = torch.load(tmp_path / "a.pt", mmap=True)
    assert_same(tensors, mapped, 0)
    assert all(tensor.data_ptr() % 64 == 0 for tensor in mapped)


def rewritten(file, change, compression=zipfile.ZIP_STORED):
    result = io.BytesIO()
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(result, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, change(name.partition("/")[2], old.read(name)))
    result.seek(0)
    return result


def test_a_big_endian_file_that_someone_compressed():
    swapped = {"byteorder": b"big", "data/0": np.arange(3, dtype=">f4").tobytes()}
    file = rewritten(saved(torch, torch.zeros(3)), swapped.get, zipfile.ZIP_DEFLATED)
    assert minitorch.load(file).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "map_location",
    [None, "cpu", minitorch.device("cpu"), {"cuda:0": "cpu"}, lambda storage, location: storage],
)
def test_a_file_from_a_gpu_loads_on_the_cpu(map_location):
    def on_gpu(name, data):
        return data.replace(b"X\x03\0\0\0cpu", b"X\x06\0\0\0cuda:0")

    file = rewritten(saved(torch, torch.ones(2)), on_gpu)
    assert b"cuda:0" in file.getvalue()
    assert minitorch.load(file, map_location).tolist() == [1, 1]


@pytest.mark.parametrize("map_location", ["cuda", {"cpu": "cuda:0"}])
def test_mapping_to_a_gpu_raises(map_location):
    with pytest.raises(RuntimeError, match="CUDA is not available"):
        minitorch.load(saved(minitorch, minitorch.ones(2)), map_location)


@pytest.mark.parametrize("dtype", [name for name in DTYPES if name != "complex128"])
def test_safetensors_in_both_directions(tmp_path, dtype):
    import safetensors.torch

    def make(t):
        x = t.arange(12).reshape(3, 4).to(getattr(t, dtype))
        return {"empty": x[:0], "scalar": x[1, 1], "stepped": x[:, ::2], "transposed": x.t()}

    ours, theirs = tmp_path / "ours.safetensors", tmp_path / "theirs.safetensors"
    minitorch.save(make(minitorch), ours)
    assert_same(make(minitorch), dict(sorted(safetensors.torch.load_file(ours).items())), 0)
    copies = {name: x.clone().contiguous() for name, x in make(torch).items()}
    safetensors.torch.save_file(copies, theirs)
    loaded = minitorch.load(theirs)
    assert_same(loaded, copies, 0)
    assert not loaded["stepped"].zero_().any()


def test_safetensors_keeps_opaque_formats(tmp_path):
    x = minitorch.arange(12.0).reshape(1, 3, 4)
    minitorch.save({"x": x.to_opaque("nCw16c")}, tmp_path / "a.safetensors")
    loaded = minitorch.load(tmp_path / "a.safetensors")["x"]
    assert (loaded.is_opaque, loaded.format, loaded.tolist()) == (True, "nCw16c", x.tolist())
