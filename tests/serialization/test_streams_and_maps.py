"""Several objects in one stream, zips without checksums, and `mmap=True`."""

import io
import os
import tempfile
import zipfile

import pytest
import torch
from damage import members_of, zipped

import minitorch
from minitorch.serialization import CheckpointError


def saved(lib, obj, is_zip=True):
    file = io.BytesIO()
    lib.save(obj, file, _use_new_zipfile_serialization=is_zip)
    return file.getvalue()


@pytest.mark.parametrize("writer", [torch, minitorch])
@pytest.mark.parametrize("zips", [(True,) * 4, (False,) * 4, (True, False, True, False)])
def test_objects_come_out_of_a_stream_in_order(writer, zips):
    sizes = [3, 3, 300_000, 1]
    parts = [saved(writer, writer.full((n,), i), zips[i]) for i, n in enumerate(sizes)]
    stream = io.BytesIO(b"".join(parts) + b"the rest")
    for index, size in enumerate(sizes):
        assert minitorch.load(stream).equal(minitorch.full((size,), index))
    assert stream.read() == b"the rest"


def test_a_checkpoint_inside_a_checkpoint_does_not_end_it():
    inner = saved(minitorch, 1)
    stream = io.BytesIO(saved(minitorch, minitorch.tensor(list(inner), dtype=minitorch.uint8)) * 2)
    assert [bytes(minitorch.load(stream).tolist()) for _ in range(2)] == [inner] * 2


def test_a_truncated_object_is_not_taken_for_the_next():
    with pytest.raises(CheckpointError, match="truncated"):
        minitorch.load(io.BytesIO(saved(minitorch, 1)[:-30] + saved(minitorch, 2)))


def test_a_pipe_holds_several_objects_of_the_older_format():
    reading, writing = os.pipe()
    with open(reading, "rb") as source:
        with open(writing, "wb") as sink:
            sink.write(b"".join(saved(torch, torch.tensor(n), False) for n in (1, 2)))
        assert [minitorch.load(source).item() for _ in range(2)] == [1, 2]


def test_a_zip_without_checksums():
    torch.serialization.set_crc32_options(False)
    try:
        data = saved(torch, torch.arange(3))
    finally:
        torch.serialization.set_crc32_options(True)
    assert minitorch.load(io.BytesIO(data)).tolist() == [0, 1, 2]


@pytest.fixture(params=["a.pt", "a.safetensors"])
def path(request, tmp_path):
    return tmp_path / request.param


def test_mapped_tensors_lie_in_the_file_and_do_not_write_to_it(path):
    state = {"x": minitorch.full((2, 2), 7.0), "half": minitorch.ones(3).bfloat16()}
    state |= {"empty": minitorch.ones(0, 2), "scalar": minitorch.tensor(True)}
    minitorch.save(state, path)
    mapped = minitorch.load(path, mmap=True)
    assert all(mapped[name].equal(x) and mapped[name].dtype is x.dtype for name, x in state.items())
    with path.open("r+b") as file:
        file.seek(file.read().index(state["x"].numpy().tobytes()))
        file.write(bytes(4))
    assert mapped["x"].tolist() == [[0, 7], [7, 7]]
    before = path.read_bytes()
    assert mapped["x"].add_(1).sum() == 25
    assert path.read_bytes() == before


def test_saving_over_a_mapped_file_leaves_its_tensors(path):
    with tempfile.NamedTemporaryFile(suffix=path.suffix, dir=path.parent) as held:
        for name in (path, held.name):
            minitorch.save({"x": minitorch.ones(10_000)}, name)
            mapped = minitorch.load(name, mmap=True)
            minitorch.save({"x": mapped["x"][:2] + 1}, name)
            assert mapped["x"].sum() == 10_000
            assert minitorch.load(name)["x"].tolist() == [2, 2]


@pytest.mark.parametrize("compression", [None, zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_mapping_pytorchs_file_and_one_that_was_zipped_again(tmp_path, compression):
    x = torch.arange(6.0, dtype=torch.float64)
    data = saved(torch, [x, x[2:]])
    (tmp_path / "a").write_bytes(
        data if compression is None else zipped(members_of(data), compression)
    )
    whole, part = minitorch.load(tmp_path / "a", mmap=True)
    part.neg_()
    assert whole.tolist() == [0, 1, -2, -3, -4, -5]


def test_the_older_format_cannot_be_mapped(tmp_path):
    (tmp_path / "a").write_bytes(saved(minitorch, 1, False))
    with pytest.raises(RuntimeError, match="without mmap"):
        minitorch.load(tmp_path / "a", mmap=True)
