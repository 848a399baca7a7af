"""Damaged files give a clear error or a result: never a crash, a hang or a large allocation."""

import functools
import gzip
import io
import pickle
import random
import re
import struct
import warnings
import zipfile
from collections import Counter, OrderedDict

import numpy as np
import pytest
from damage import allocating_under, members_of, mutated, tarred, zipped
from early_files import EARLY_FILES, TAR_MEMBERS

import minitorch
from minitorch import codegen
from minitorch.codegen import check, symbols
from minitorch.serialization import CheckpointError
from minitorch.vision import datasets
from minitorch.vision.datasets import idx


@pytest.fixture(params=[1, pytest.param(25, marks=pytest.mark.slow)])
def effort(request):
    with warnings.catch_warnings(action="ignore"):  # Python's parsers warn of odd escapes
        yield request.param


def checkpoint(**options):
    x = minitorch.arange(24.0).reshape(2, 3, 4)
    x.note = b"bytes"
    state = {
        "x": x,
        "view": x[1].t(),
        "opaque": x.to_opaque("nCw16c"),
        "sparse": x[0].to_sparse(),
        "layer": minitorch.nn.BatchNorm1d(1).state_dict(keep_vars=True),
        "rest": [{1}, x.shape, 0.5, x.dtype, x.device, Counter([1]), OrderedDict({(1, 2): 3})],
    }
    file = io.BytesIO()
    minitorch.save(state, file, **options)
    return state, file.getvalue()


def load(data):
    """None if the file is refused."""
    try:
        return minitorch.load(io.BytesIO(data))
    except CheckpointError as error:
        assert len(str(error)) < 10_000


@pytest.mark.parametrize("compression", [None, zipfile.ZIP_DEFLATED])
def test_damage_to_the_zip_never_gives_wrong_values(effort, compression):
    rng, (state, data), refused = random.Random(effort), checkpoint(), 0
    data = zipped(members_of(data), compression) if compression else data
    for _ in range(300 * effort):
        if (loaded := load(mutated(data, rng))) is None:
            refused += 1
        else:
            assert loaded["view"].tolist() == state["view"].tolist()
            assert loaded["opaque"].tolist() == state["x"].tolist()
    assert refused > 150 * effort


# Instructions, small and large numbers, and references to earlier objects.
PICKLE_PIECES = [
    *(bytes([code]) for code in b"()]}0N2Rabestu\x81\x85\x86\x87\x88\x8f\x90\x91Q"),
    *(b"h" + bytes([index]) for index in range(0, 90, 3)),
    b"K\0", b"K\1", b"J\xff\xff\xff\x7f", b"J\xff\xff\xff\xff", b"\x8a\x06\0\0\0\0\0\1",
]  # fmt: skip


def test_damage_behind_valid_checksums_is_refused_or_harmless(effort):
    rng, members, refused = random.Random(effort), members_of(checkpoint()[1]), 0
    with allocating_under(8):
        for _ in range(400 * effort):
            name = rng.choice(["archive/data.pkl"] * 40 + list(members))
            damaged = mutated(members[name], rng, PICKLE_PIECES)
            refused += load(zipped(members | {name: damaged})) is None
    assert refused > 300 * effort


@pytest.mark.parametrize("writer", ["today", *EARLY_FILES])
def test_damage_to_the_formats_before_the_zip_is_refused_or_harmless(effort, writer):
    rng, refused = random.Random(effort), 0
    data = EARLY_FILES.get(writer) or checkpoint(_use_new_zipfile_serialization=False)[1]
    with allocating_under(8):
        for _ in range(100 * effort):
            pieces = rng.choice([PICKLE_PIECES, ()])
            damaged = mutated(data, rng, pieces)
            if writer == "tar" and rng.random() < 0.8:  # or most damage would hit the padding
                name, member = rng.choice(list(TAR_MEMBERS.items()))
                damaged = tarred(TAR_MEMBERS | {name: mutated(member, rng, pieces)})
            refused += load(damaged) is None
    assert refused > 50 * effort


def test_damage_to_a_mapped_zip_is_refused_or_harmless(effort, tmp_path):
    rng, data, path, refused = random.Random(effort), checkpoint()[1], tmp_path / "a.pt", 0
    for _ in range(100 * effort):
        path.write_bytes(mutated(data, rng))
        try:
            assert minitorch.load(path, mmap=True)["view"].clone().shape == (4, 3)
        except CheckpointError:
            refused += 1
    assert refused > 50 * effort


def test_damaged_safetensors(effort, tmp_path):
    rng, path, refused = random.Random(effort), tmp_path / "a.safetensors", 0
    state = checkpoint()[0]
    minitorch.save({name: state[name] for name in ("view", "opaque")}, path)
    data = path.read_bytes()
    for _ in range(200 * effort):
        path.write_bytes(mutated(data, rng, [bytes([code]) for code in b'0129,"[]']))
        try:
            minitorch.load(path)
        except CheckpointError:
            refused += 1
    assert refused > 100 * effort


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_damaged_idx(effort, tmp_path, pack):
    rng, path, refused = random.Random(effort), tmp_path / "images", 0
    whole = struct.pack(">4I", 0x803, 2, 3, 4) + bytes(range(24))
    with allocating_under(8):
        for _ in range(300 * effort):
            inside = rng.random() < 0.5
            path.write_bytes(pack(mutated(whole, rng)) if inside else mutated(pack(whole), rng))
            try:
                assert idx.read(path, 3).size < 200
            except RuntimeError as error:
                assert "images is not a sound IDX file" in str(error)
                refused += 1
    assert refused > 150 * effort


@pytest.mark.parametrize("protocol", [2, 5])
def test_damaged_cifar(effort, tmp_path, protocol):
    rng, folder, refused = random.Random(effort), tmp_path / "cifar-100-python", 0
    folder.mkdir()
    (folder / "meta").write_bytes(pickle.dumps({"fine_label_names": ["a"]}))
    whole = pickle.dumps({"data": np.ones((1, 3072), np.uint8), "fine_labels": [0]}, protocol)
    head, pixels, tail = whole.partition(b"\1" * 3072)
    with allocating_under(8):
        for _ in range(150 * effort):
            ends = rng.choice([(mutated(head, rng), tail), (head, mutated(tail, rng))])
            (folder / "test").write_bytes(pixels.join(ends))
            try:
                assert datasets.CIFAR100(tmp_path, train=False).data.shape == (1, 32, 32, 3)
            except RuntimeError as error:
                assert "test is damaged" in str(error)
                refused += 1
    assert refused > 75 * effort


TABLE_PIECES = [
    *(bytes([code]) for code in b"()[]{},:?!*=. \n'\"a0_-&#|>\\"),
    *b"Tensor self grad result None 1e999 -> (a!) [] lambda out requests inplace \xc3\xa9".split(),
]


@pytest.fixture
def built_ins_read_once(monkeypatch):
    built_in, load = codegen.load(codegen.BUILT_IN_TABLE), codegen.load
    entries, read = [op.entry for op in built_in], check.read_table
    is_built_in = codegen.BUILT_IN_TABLE.__eq__
    monkeypatch.setattr(codegen, "load", lambda path: built_in if is_built_in(path) else load(path))
    monkeypatch.setattr(check, "read_table", lambda p: entries if is_built_in(p) else read(p))
    monkeypatch.setattr(symbols, "composed_functions", functools.cache(symbols.composed_functions))


def test_a_damaged_table_gives_a_table_error_or_valid_python(effort, tmp_path, built_ins_read_once):
    rng, table, accepted = random.Random(effort), tmp_path / "ops.yaml", 0
    files = sorted(codegen.BUILT_IN_TABLE.glob("*.yaml"))
    entries = [entry for file in files for entry in file.read_bytes().split(b"\n\n")]
    for _ in range(600 * effort):
        entry = re.sub(rb"  operator: .*", b"", rng.choice(entries))
        table.write_bytes(mutated(entry.replace(b"func: ", b"func: own", 1), rng, TABLE_PIECES))
        try:
            compile(codegen.user_module(table), "generated", "exec")
            accepted += 1
        except codegen.TableError as error:
            assert re.match(r".*ops\.yaml:\d+: ", str(error))
    assert 0 < accepted < 300 * effort
