"""Saving never costs a file that was there, and writes to any kind of stream."""

import gzip
import io
import os
import resource
import stat
import threading

import pytest

import minitorch


@pytest.fixture(params=["model.pt", "model.safetensors"])
def path(request, tmp_path):
    return tmp_path / request.param


def state(size=3):
    return {"x": minitorch.ones(size)}


def assert_only_the_first_save_is_there(path):
    assert list(path.parent.iterdir()) == [path]
    assert minitorch.load(path)["x"].tolist() == [1, 1, 1]


def test_an_object_that_cannot_be_saved_leaves_the_old_file(path):
    minitorch.save(state(), str(path))
    with pytest.raises(TypeError):
        minitorch.save(state(5) | {"lock": threading.Lock()}, path)
    assert_only_the_first_save_is_there(path)


def test_a_write_that_fails_midway_leaves_the_old_file(path):
    minitorch.save(state(), path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            minitorch.save(state(2**20), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_only_the_first_save_is_there(path)


def test_an_interrupt_leaves_the_old_file(path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    minitorch.save(state(), path)
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        minitorch.save(state(5), path)
    assert_only_the_first_save_is_there(path)


def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode(path):
    before = os.umask(0o027)
    try:
        minitorch.save(state(), path)
    finally:
        os.umask(before)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    path.chmod(0o604)
    minitorch.save(state(), path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o604


def test_a_symbolic_link_stays_one(path):
    link = path.with_stem("latest")
    link.symlink_to(path.name)
    for size in (2, 4):  # first it dangles
        minitorch.save(state(size), link)
        assert link.is_symlink() and len(minitorch.load(path)["x"]) == size


def test_missing_places_are_named(path):
    with pytest.raises(FileNotFoundError, match=f"nowhere/{path.name}"):
        minitorch.save(state(), path.parent / "nowhere" / path.name)
    with pytest.raises(FileNotFoundError, match=path.name):
        minitorch.load(path)
    with pytest.raises(IsADirectoryError):
        minitorch.save(state(), path.parent)


def test_a_named_pipe(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    writer = threading.Thread(target=minitorch.save, args=(state(), pipe), daemon=True)
    writer.start()
    assert minitorch.load(pipe)["x"].tolist() == [1, 1, 1]
    writer.join()
    assert pipe.is_fifo()


@pytest.mark.parametrize("opener", [open, gzip.open])
def test_open_files_stay_open_and_may_hold_something_before(tmp_path, opener):
    with opener(tmp_path / "a", "ab") as file:
        file.write(b"header")
        minitorch.save(state(), file)
        assert not file.closed
    with opener(tmp_path / "a", "rb") as file:
        assert file.read(6) == b"header"
        assert minitorch.load(file)["x"].tolist() == [1, 1, 1]
        assert not file.closed


def test_equal_objects_give_equal_bytes():
    first, second = io.BytesIO(), io.BytesIO()
    minitorch.save(state(), first)
    minitorch.save(state(), second)
    assert first.getvalue() == second.getvalue()


def test_swapped_arguments_and_text_files_are_refused():
    with pytest.raises(TypeError, match="expected a path or a file"):
        minitorch.save("model.pt", state())
    with pytest.raises(TypeError, match="binary mode"):
        minitorch.load(io.StringIO())
