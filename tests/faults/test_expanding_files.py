"""Small files that describe something huge or very deep are refused, and honest ones are not."""

import gzip
import io
import pickle
import struct
import zipfile
from collections import OrderedDict

import pytest
from damage import allocating_under, before_zip, members_of, zipped

import minitorch
from minitorch import codegen
from minitorch.serialization import CheckpointError, rebuild
from minitorch.vision import datasets
from minitorch.vision.datasets import idx


class Reduced:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def saved(obj, **options):
    file = io.BytesIO()
    minitorch.save(obj, file, **options)
    return file.getvalue()


def load(data):
    return minitorch.load(io.BytesIO(data))


def doubled(kind):
    """60 objects, which read as a tree of 2^60."""
    tree = kind()
    for _ in range(60):
        tree = kind([tree, tree])
    return tree


def repeated(function, *args):
    return [Reduced(function, args) for _ in range(500)]


DEEP = b")" + b"\x85" * 150_000  # a tuple in a tuple in a tuple...
WIDE = b"(" + b"N" * 1000 + b"t" + b"2\x86" * 60  # ...and one that holds the last one twice
AS_KEY = [b"}%sNs.", b"}(%sNu.", b"(%sNd.", b"\x8f(%s\x90.", b"(%s\x91."]
VAST = minitorch.ones(1).expand(*[4] * 25)
ENTRIES = minitorch.zeros(1, 1, dtype=minitorch.int64).expand(1, 2**33)


@pytest.mark.parametrize("use", AS_KEY)
@pytest.mark.parametrize(("key", "cause"), [(DEEP, "levels deep"), (WIDE, "expands")], ids=["", ""])
def test_a_key_that_would_overflow_the_stack_or_take_for_ever_to_hash(tmp_path, use, key, cause):
    with pytest.raises(CheckpointError, match=cause):
        load(zipped({"a/data.pkl": use % key}))
    with pytest.raises(CheckpointError, match=cause):
        load(before_zip(use % key))
    with pytest.raises(CheckpointError, match=cause):  # as the list of storages
        load(before_zip(b"N." + use % key))
    (tmp_path / "cifar-100-python").mkdir()
    (tmp_path / "cifar-100-python" / "test").write_bytes(use % key)
    with pytest.raises(RuntimeError, match=cause):
        datasets.CIFAR100(tmp_path, train=False)


OBJECTS = {
    "set of a tree": lambda: Reduced(set, ([doubled(tuple)],)),
    "tree as a key": lambda: Reduced(OrderedDict, ([[doubled(tuple), 0]],)),
    "tree in a message": lambda: Reduced(minitorch.device, (doubled(list),)),
    "tensor in a message": lambda: Reduced(rebuild.layout, (VAST,)),
    "tensor as a pair": lambda: Reduced(OrderedDict, ([ENTRIES[0]],)),
    "tensor filled": lambda: Reduced(
        rebuild.parameter, (VAST, False, None), None, None, iter([(0, 1)])
    ),
    "codec": lambda: Reduced(bytes, ("text", "punycode")),
    "copies of bytes": lambda: repeated(bytearray, bytes(10**6)),
    "copies of a list": lambda: repeated(set, ["word" * 250] * 300),
    "expanded sparse parts": lambda: Reduced(
        rebuild.sparse, (minitorch.sparse_coo, (ENTRIES, ENTRIES[0], (1,)))
    ),
    "sparse dimensions": lambda: Reduced(
        rebuild.sparse, (minitorch.sparse_coo, (ENTRIES.t()[:, :0], minitorch.ones(0), (1,)))
    ),
    "method replaced": lambda: Reduced(OrderedDict, (), {"__setstate__": bytearray}),
}  # fmt: skip


@pytest.mark.parametrize("name", OBJECTS)
@pytest.mark.parametrize("is_zip", [True, False])
def test_a_pickle_that_expands(name, is_zip):
    data = saved(OBJECTS[name](), _use_new_zipfile_serialization=is_zip)
    with allocating_under(256), pytest.raises(CheckpointError, match=r"expands|damaged|sets the"):
        load(data)


@pytest.mark.parametrize("name", [DEEP, WIDE], ids=["deep", "wide"])
def test_a_tree_as_the_name_of_a_storage(name):
    with pytest.raises(CheckpointError, match="not a string"):
        load(before_zip(b"(Vstorage\nctorch\nFloatStorage\n%stQ." % name))


def test_lengths_that_a_file_without_a_zip_overstates(tmp_path):
    whole = saved(minitorch.ones(1), _use_new_zipfile_serialization=False)
    count = struct.pack("<q", 2**33)
    for data in (whole[:-12] + count + whole[-4:], before_zip(pickle.BINBYTES8 + count + b".")):
        (tmp_path / "a.pt").write_bytes(data)
        with allocating_under(8), pytest.raises(CheckpointError, match="truncated"):
            minitorch.load(tmp_path / "a.pt")


def test_a_negated_view_costs_no_more_than_its_storage():
    members = members_of(saved(minitorch.ones(1).expand(2**40)))
    head, _, tail = members["archive/data.pkl"].rpartition(b"tq")
    members["archive/data.pkl"] = head + b"}Vneg\n\x88stq" + tail
    assert load(zipped(members))[2**39].item() == -1


def test_honest_sharing_is_not_charged():
    weights, settings = minitorch.nn.Parameter(minitorch.ones(1).expand(2**40)), [0] * 10**5
    tagged = [minitorch.ones(1) for _ in range(500)]
    for tensor in tagged:
        tensor.settings = settings
    loaded = load(saved([weights, tagged, doubled(list), dict.fromkeys(zip(range(10**4)))]))
    assert loaded[0].shape == (2**40,)
    assert loaded[1][0].settings is loaded[1][-1].settings
    assert loaded[2][0] is loaded[2][1]
    assert (9999,) in loaded[3]


@pytest.mark.parametrize(
    ("name", "size", "method", "cause"),
    [
        ("data/0", 2**27, zipfile.ZIP_DEFLATED, "claim to hold"),
        ("data.pkl", 2**20, zipfile.ZIP_DEFLATED, "claim to hold"),
        ("data.pkl", 2**20, zipfile.ZIP_BZIP2, "another method"),
    ],
)
def test_a_compressed_member_that_expands(name, size, method, cause):
    data = zipped({"a/data.pkl": b"N.", f"a/{name}": pickle.EMPTY_SET * size}, method)
    with allocating_under(8), pytest.raises(CheckpointError, match=cause):
        load(data)


def test_compressed_zeros_load():
    data = zipped(members_of(saved(minitorch.zeros(2**20))), zipfile.ZIP_DEFLATED)
    assert load(data).equal(minitorch.zeros(2**20))


def test_a_gzipped_idx_file_that_expands(tmp_path):
    header = gzip.compress(struct.pack(">2I", 0x801, 2**28))
    (tmp_path / "labels.gz").write_bytes(header + gzip.compress(bytes(2**22)) * 64)
    with allocating_under(128), pytest.raises(RuntimeError, match=r"over 100 times.*gunzip"):
        idx.read(tmp_path / "labels.gz", 1)


HEAD = "- func: f(Tensor self) -> Tensor\n  elementwise: "
TABLES = {
    "lists": ("[" * 200_000, "levels deep|nesting depth"),
    "blocks": ("- " * 200_000, "levels deep"),
    "aliases": (f"- doc: &a {'x' * 10**5}\n  func: [{'*a, ' * 10**5}]", "aliases"),
    "alias of itself": ("- &a {func: *a}", "expected a value"),
    "long sum": (HEAD + "self" + "+self" * 900, "levels deep"),
    "longer sum": (HEAD + "self" + "+self" * 10**5, "characters"),
    "signs": (HEAD + "-" * 5000 + "self", "cannot read|levels deep"),
    "comparisons": (HEAD + "(0<" * 60 + "self" + "<1)" * 60, "chained comparisons"),
    "number": (HEAD + "self + 0x" + "f" * 5000, "too large"),
    "yield": (HEAD + "self\n  derivatives: {self: (yield)}", "cannot yield"),
    "arguments": (f"- func: f({'int a, ' * 10**5}) -> Tensor", "characters"),
    "default": (f"- func: f(int a={'-' * 9000}1) -> Tensor", "not a literal"),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_that_is_too_deep_or_expands(tmp_path, name):
    text, cause = TABLES[name]
    (tmp_path / "ops.yaml").write_text(text)
    with allocating_under(32), pytest.raises(codegen.TableError, match=rf"yaml:\d+: .*({cause})"):
        codegen.load(tmp_path / "ops.yaml")


def test_a_table_within_the_limits_works(tmp_path):
    (tmp_path / "ops.yaml").write_text(
        "- func: capped(Tensor self, float cap=1e999) -> Tensor\n"
        f"  elementwise: &sum minimum(self{' + self' * 95}, cap)\n"
        f"  derivatives: {{self: grad{' + grad' * 95}}}\n"
        "- func: again(Tensor self, float cap) -> Tensor\n"
        "  elementwise: *sum\n"
    )
    module = {}
    exec(codegen.user_module(tmp_path / "ops.yaml"), module)
    x = minitorch.ones(1, requires_grad=True)
    module["capped"](x).backward()
    assert (x.grad.item(), module["again"](x, 100).item()) == (96, 96)
