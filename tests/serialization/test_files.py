"""Saving never costs a file that was there, and writes to any kind of stream."""

import gzip
import io
import os
import resource
import shutil
import stat
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import minitorch
from minitorch import hub
from minitorch.serialization import atomic, temporaries
from minitorch.vision.utils import save_image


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


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_an_old_file_keeps_its_owner(path):
    minitorch.save(state(), path)
    os.chown(path, 1234, 5678)
    minitorch.save(state(), path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_another_hard_link_and_a_reader_keep_the_old_contents(path):
    minitorch.save(state(), path)
    best, before = path.with_stem("best"), path.read_bytes()
    best.hardlink_to(path)
    with path.open("rb") as reader:
        minitorch.save(state(5), path)
        assert reader.read() == best.read_bytes() == before != path.read_bytes()


def test_the_longest_name(tmp_path):
    for size in (2, 4):
        minitorch.save(state(size), tmp_path / ("a" * 255))
    assert len(minitorch.load(tmp_path / ("a" * 255))["x"]) == 4


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_the_caller_holds_open_gets_each_save(path, has_links, monkeypatch):
    if not has_links:
        monkeypatch.setattr(type(path), "hardlink_to", lambda *args: os.close(-1))
    with tempfile.NamedTemporaryFile(suffix=path.suffix, dir=path.parent, buffering=0) as file:
        for size in (100, 3, 50):
            minitorch.save(state(size), file.name)
            minitorch.save(state(size), path)
            file.seek(0)
            assert file.read() == path.read_bytes()
            assert len(minitorch.load(file.name)["x"]) == size
    assert list(path.parent.iterdir()) == [path]


def test_an_empty_file_is_filled_whoever_holds_it(path):
    path.touch()
    with path.open("rb") as file:
        minitorch.save(state(), path)
        assert file.read() == path.read_bytes() != b""


def test_an_open_file_that_has_no_name():
    with tempfile.TemporaryFile() as file:
        for size in (9, 2):
            minitorch.save(state(size), f"/dev/fd/{file.fileno()}")
            file.seek(0)
            assert len(minitorch.load(file)["x"]) == size


def test_the_name_of_an_open_file_is_whole_while_that_is_refilled(path, monkeypatch):
    def interrupt(source, target):
        target.write(b"partial")
        raise KeyboardInterrupt

    minitorch.save(state(5), path)
    monkeypatch.setattr(shutil, "copyfileobj", interrupt)
    with path.open("r+b"), pytest.raises(KeyboardInterrupt):
        minitorch.save(state(), path)
    assert_only_the_first_save_is_there(path)


def test_in_a_read_only_folder_only_a_placeholder_is_written(path, monkeypatch):
    path.touch()
    monkeypatch.setattr(os, "access", lambda name, mode: name != path.parent)  # root may do all
    minitorch.save(state(), path)
    with pytest.raises(PermissionError, match=r"cannot be replaced whole.*open"):
        minitorch.save(state(5), path)
    assert_only_the_first_save_is_there(path)


def test_pictures_and_downloads_reach_an_open_file_too(tmp_path):
    with tempfile.NamedTemporaryFile(suffix=".PNG") as file:
        save_image(minitorch.ones(3, 2, 2), file.name)
        assert file.read(4) == b"\x89PNG"
    (tmp_path / "source").write_bytes(b"weights")
    with tempfile.NamedTemporaryFile() as file:
        hub.download_url_to_file((tmp_path / "source").as_uri(), file.name, progress=False)
        assert file.read() == b"weights"


def test_a_picture_that_cannot_be_written_leaves_the_old_one(tmp_path):
    save_image(minitorch.ones(3, 2, 2), tmp_path / "a.jpg")
    before = (tmp_path / "a.jpg").read_bytes()
    with pytest.raises(OSError, match="RGBA"):
        save_image(minitorch.ones(4, 2, 2), tmp_path / "a.jpg")
    with pytest.raises(ValueError, match="unknown file extension"):
        save_image(minitorch.ones(3, 2, 2), tmp_path / "a.what")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_a_save_spares_the_one_in_progress(path):
    with atomic.replacing(path) as file:
        file.write(b"slow")
        minitorch.save(state(), path)
    assert path.read_bytes() == b"slow"


def test_threads_save_and_load_one_name(path):
    def save_and_load(step):
        minitorch.save({"x": minitorch.full((10_000,), step)}, path)
        return len(minitorch.load(path)["x"].unique())

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(save_and_load, range(60))) == {1}
    assert list(path.parent.iterdir()) == [path]


def test_what_another_host_left_is_cleared_only_when_stale(path):
    theirs, users = path.with_name(f".minitorch-{'0' * 8}-{'1' * 16}.tmp"), path.with_name(".a.tmp")
    for file in (theirs, users):
        file.touch()
    minitorch.save(state(), path)
    assert theirs.exists()
    for file in (theirs, users):
        os.utime(file, (0, 0))
    minitorch.save(state(), path)
    assert sorted(path.parent.iterdir()) == [users, path]


def test_a_crowded_folder_is_not_listed_at_every_save(tmp_path, monkeypatch):
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda folder: listed.append(folder) or listdir(folder))
    monkeypatch.setattr(temporaries, "_NAMES_PER_SAVE", 1)
    for index in range(64):
        minitorch.save(None, tmp_path / str(index))
    assert 3 < len(listed) < 9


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
