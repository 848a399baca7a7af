"""The readers, on files made here, sound and damaged; and downloads, from a local server."""

import gzip
import hashlib
import io
import os
import pickle
import struct
import subprocess
import sys
import tarfile
import tracemalloc
import zipfile

import numpy as np
import pytest
import torch
from oracle import assert_same
from PIL import Image
from vision.files import (
    COLOUR,
    GREY,
    LABELS,
    LARGE,
    cifar_files,
    encoded,
    idx_bytes,
    idx_files,
    stl10_files,
    svhn_files,
    write,
)

import minitorch
from minitorch import hub
from minitorch.utils.data import DataLoader, Subset
from minitorch.vision import datasets
from minitorch.vision import transforms as T
from minitorch.vision.transforms import v2

MNIST_FILES = idx_files()
IMAGES = MNIST_FILES["train-images-idx3-ubyte"]


def files_under(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def root(tmp_path):
    write(tmp_path / "MNIST/raw", MNIST_FILES)
    write(tmp_path, cifar_files() | svhn_files() | stl10_files())
    return tmp_path


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("rename", [str, "{}.gz".format, lambda x: x.replace("-idx", ".idx")])
def test_mnist(tmp_path, pack, rename):
    write(tmp_path / "FashionMNIST/raw", {rename(k): pack(v) for k, v in MNIST_FILES.items()})
    dataset = datasets.FashionMNIST(tmp_path)
    assert_same([dataset.data, dataset.targets], [torch.tensor(GREY), torch.tensor(LABELS)])
    image, target = dataset[minitorch.tensor(2)]
    assert (image.mode, target, type(target)) == ("L", 4, int)
    assert np.array_equal(image, GREY[2])
    assert len(datasets.FashionMNIST(tmp_path, train=False)) == 2


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_cifar10(tmp_path, protocol):
    write(tmp_path, cifar_files(protocol))
    dataset = datasets.CIFAR10(tmp_path)
    assert (dataset.data.shape, dataset.targets) == ((30, 32, 32, 3), LABELS * 5)
    assert dataset.class_to_idx == {"plane": 0, "car": 1}
    assert np.array_equal(dataset[7][0], COLOUR[1].reshape(3, 32, 32).transpose(1, 2, 0))


def test_cifar100_as_python_2_pickled_it(tmp_path):
    array = (
        b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
        b"(K\x01K\x01M\x00\x0c\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
        b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
        b"\x89T\x00\x0c\x00\x00" + COLOUR[0].tobytes() + b"tb"
    )
    test = b"\x80\x02}q\x01(U\x04data" + array + b"U\x0bfine_labels]K\x07au."
    meta = pickle.dumps({"fine_label_names": ["apple"]})
    write(tmp_path / "cifar-100-python", {"test": test, "meta": meta})
    [(image, target)] = datasets.CIFAR100(tmp_path, train=False, transform=T.PILToTensor())
    assert (image.flatten().tolist(), target) == (COLOUR[0].tolist(), 7)


def test_emnist(tmp_path):
    write(tmp_path / "EMNIST/raw", idx_files("emnist-letters-train", "emnist-letters-test"))
    dataset = datasets.EMNIST(tmp_path, "letters", train=False)
    assert (dataset.targets.tolist(), dataset.class_to_idx["c"]) == (LABELS[:2], 3)
    with pytest.raises(RuntimeError, match="emnist-digits-train-images"):
        datasets.EMNIST(tmp_path, "digits")
    with pytest.raises(ValueError, match=r"split must be one of.*balanced"):
        datasets.EMNIST(tmp_path, "train")


def test_svhn(root):
    dataset = datasets.SVHN(root, transform=T.PILToTensor())
    assert (dataset.data.shape, dataset.labels.tolist()) == ((6, 3, 32, 32), [0, *LABELS[1:]])
    image, target = dataset[2]
    assert (image.flatten().tolist(), target) == (COLOUR[2].tolist(), 4)


def test_stl10(root):
    dataset = datasets.STL10(root, "train+unlabeled", folds=1)
    assert (dataset.labels.tolist(), dataset.classes) == (
        [4, 3, 2, -1, -1, -1],
        ["airplane", "bird"],
    )
    assert np.array_equal(dataset[0][0], LARGE[4].T)
    assert [target for _, target in datasets.STL10(root, "test", folds=1)] == [2, 0]


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("train_32x32.mat", b"<html>Not found", "damaged"),
        ("train_32x32.mat", svhn_files()["train_32x32.mat"][:900], "damaged"),
        ("train_32x32.mat", svhn_files([1, 2])["train_32x32.mat"], "6 images.* 2 labels"),
        ("stl10_binary/train_X.bin", bytes(100), "truncated"),
        ("stl10_binary/train_y.bin", bytes([1] * 5), "6 labels"),
        ("stl10_binary/class_names.txt", b"", "empty"),
        ("stl10_binary/fold_indices.txt", b"0 77\n", "77"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_svhn_and_stl10(root, name, content, cause):
    write(root, {name: content})
    with pytest.raises(RuntimeError, match=f"{name}.*{cause}"):
        datasets.STL10(root, folds=0) if "stl10" in name else datasets.SVHN(root)


@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.CIFAR10])
def test_subclasses_assign_to_attributes(root, kind):
    def keep_the_ones(self, root):
        kind.__init__(self, root)
        self.data, self.targets = self.data[[1, 3]], [0, 0]
        self.classes, self.class_to_idx = ["one"], {"one": 0, "eins": 0}

    dataset = type(kind.__name__, (kind,), {"__init__": keep_the_ones})(root)
    assert ([y for _, y in dataset], len(dataset.class_to_idx)) == ([0, 0], 2)


def test_a_subclass_picks_cifars_files(root):
    class Fifth(datasets.CIFAR10):
        train_list = datasets.CIFAR10.train_list[:1]

    assert Fifth(root).targets == LABELS


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


IDX, BATCH = "MNIST/raw/train-images-idx3-ubyte", "cifar-10-batches-py/data_batch_2"


@pytest.mark.parametrize(
    "name, content, cause",
    [
        (IDX, b"", "truncated"),
        (IDX, IMAGES[:-1], "119 of the 120 bytes"),
        (IDX, IMAGES + b"\0", "holds more"),
        (IDX, IMAGES[:4] + b"\x7f" * 12, "truncated"),
        (IDX, b"<html>Not found", "starts with b'<htm'"),
        (IDX, gzip.compress(IMAGES)[:-20], "ended before"),
        (IDX, gzip.compress(IMAGES)[:-8] + bytes(8), "CRC"),
        (IDX, idx_bytes(GREY[:5]), "5 train images but 6 labels"),
        (BATCH, cifar_files()[BATCH][:5000], "truncated"),
        (BATCH, b"\x80\x04\x8e" + struct.pack("<Q", 2**33) + b".", "damaged, truncated"),
        (BATCH, b"\x80\x02}r\xff\xff\xff\x0f.", "KeyError"),
        (BATCH, pickle.dumps(MakesAFolder()), "asks to run .*mkdir"),
        (BATCH, pickle.dumps({"data": COLOUR, "labels": [1]}), "6 images but 1 labels"),
        (BATCH, pickle.dumps({"data": COLOUR / 2, "labels": LABELS}), "not unsigned bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files(root, name, content, cause, monkeypatch):
    monkeypatch.chdir(root)
    write(root, {name: content})
    tracemalloc.start()
    with pytest.raises(RuntimeError, match=cause):
        (datasets.MNIST if name == IDX else datasets.CIFAR10)(root)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    assert not (root / "made").exists()


@pytest.mark.parametrize("kind", [datasets.KMNIST, datasets.CIFAR10, datasets.SVHN, datasets.STL10])
def test_absent_files(kind, tmp_path):
    with pytest.raises(RuntimeError, match="download=True"):
        kind(tmp_path)


@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.CIFAR10, datasets.SVHN])
@pytest.mark.parametrize(
    "version, start",
    [
        (T, [T.ToTensor()]),
        (v2, [v2.ToTensor()]),
        (v2, [v2.ToImage(), v2.ToDtype(minitorch.float32, scale=True)]),
    ],
)
def test_one_step_gives_what_pil_images_give(root, kind, version, start, monkeypatch):
    mean = 0.13 if kind is datasets.MNIST else (0.1, 0.2, 0.3)
    steps = [*start, version.Normalize(mean, 0.3, inplace=True)]

    def batches(transforms):
        minitorch.manual_seed(0)
        dataset = kind(
            root, transform=version.Compose(transforms), target_transform=lambda y: y / 2
        )
        for name in {"data", "targets", "labels"} & set(vars(dataset)):
            setattr(dataset, name, getattr(dataset, name)[1:])
        loader = DataLoader(Subset(dataset, [4, 0, 2]), 2, shuffle=True)
        return [(type(x), x.dtype, x.stride(), x.tolist()) for batch in loader for x in batch]

    expected = batches([Image.Image.copy, *steps])
    assert batches([*steps, lambda x: x]) == expected
    monkeypatch.setattr(kind, "_transformed", None)
    assert batches(steps) == expected


def test_overrides_and_hooks_see_each_image(root):
    seen = []

    class Counting(T.Normalize):
        def forward(self, tensor):
            seen.append(tensor.shape)
            return tensor

    class Indexed(datasets.CIFAR10):
        def __getitem__(self, index):
            return index

    hooked = T.Normalize(0, 1)
    hooked.register_forward_hook(lambda module, args, result: seen.append(result.shape))
    for step in Counting(0, 1), hooked:
        list(DataLoader(datasets.MNIST(root, transform=T.Compose([T.ToTensor(), step])), 6))
    hooked = v2.ToImage()
    hooked.register_forward_hook(lambda module, args, result: seen.append(result.shape))
    list(DataLoader(datasets.MNIST(root, transform=v2.Compose([hooked])), 6))
    assert seen == [(1, 5, 4)] * 18
    assert next(iter(DataLoader(Indexed(root, transform=T.ToTensor()), 2))).tolist() == [0, 1]


def test_to_tensor_does_not_wait_for_pillow(root):
    script = """
import sys
from minitorch.vision import datasets, transforms
print(datasets.MNIST(sys.argv[1], transform=transforms.ToTensor())[0][0].numel())
print("PIL" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script, root], capture_output=True, text=True)
    assert result.stdout == "20\nFalse\n"


def test_image_folder(tmp_path):
    palette = Image.new("P", (3, 2), 1)
    palette.putpalette([0, 0, 0, 7, 8, 9])
    files = {
        "cat/deep/grey.png": encoded(Image.new("L", (3, 2), 50)),
        "cat/z.BMP": encoded(Image.new("RGB", (3, 2), (1, 2, 3)), "BMP"),
        "dog/alpha.png": encoded(Image.new("RGBA", (3, 2), (4, 5, 6, 0))),
        "dog/palette.PNG": encoded(palette, transparency=b"\x00\x80"),
    }
    stray = "README", "cat/a.txt", "cat/._z.jpg", ".ipynb_checkpoints/a.png", "__MACOSX/cat/a.png"
    write(tmp_path, files | dict.fromkeys(stray, b"stray"))
    dataset = datasets.ImageFolder(tmp_path)
    assert dataset.classes == ["cat", "dog"]
    found = [(image.getpixel((0, 0)), target) for image, target in dataset]
    assert found == [((1, 2, 3), 0), ((50, 50, 50), 0), ((4, 5, 6), 1), ((7, 8, 9), 1)]

    write(tmp_path, {"cat/z.BMP": files["cat/z.BMP"][:-9], "fox/notes.txt": b""})
    with pytest.raises(OSError, match=r"z\.BMP is damaged.*truncated"):
        dataset[0]
    with pytest.raises(FileNotFoundError, match="fox has no valid file"):
        datasets.ImageFolder(tmp_path)


def test_fake_data_depends_on_the_index_alone():
    before = minitorch.get_rng_state()
    image, target = datasets.FakeData(5, (3, 4, 6), transform=T.PILToTensor(), random_offset=7)[2]
    assert minitorch.equal(before, minitorch.get_rng_state())
    torch.manual_seed(9)
    assert_same(image, (torch.randn(3, 4, 6) * 255).int().byte())
    assert target == torch.randint(10, (1,)).item()


def test_mnist_download(tmp_path, server, monkeypatch, capsys):
    server.files = {f"{name}.gz": gzip.compress(x) for name, x in MNIST_FILES.items()}
    resources = [(name, hashlib.md5(x).hexdigest()) for name, x in server.files.items()]
    monkeypatch.setattr(datasets.MNIST, "resources", resources)
    monkeypatch.setattr(datasets.MNIST, "mirrors", [server.url + "cut/", server.url])
    for _ in range(2):
        assert datasets.MNIST(tmp_path, download=True).targets.tolist() == LABELS
        assert len(server.requests) == 8
    assert files_under(tmp_path) == sorted(server.files)
    assert "100%" in capsys.readouterr().err


def tarred(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_other_downloads(tmp_path, server, monkeypatch):
    letters = idx_files("emnist-letters-train", "emnist-letters-test")
    server.files = svhn_files() | {
        "emnist": zipped({f"gzip/{name}.gz": gzip.compress(x) for name, x in letters.items()}),
        "stl10": tarred(stl10_files()),
    }
    md5 = {name: hashlib.md5(content).hexdigest() for name, content in server.files.items()}
    for kind, name, checksum in (
        (datasets.EMNIST, "emnist", "md5"),
        (datasets.STL10, "stl10", "tgz_md5"),
    ):
        monkeypatch.setattr(kind, "url", server.url + name)
        monkeypatch.setattr(kind, checksum, md5[name])
    name = "train_32x32.mat"
    monkeypatch.setitem(datasets.SVHN.split_list, "train", [server.url + name, name, md5[name]])
    for _ in range(2):
        assert len(datasets.EMNIST(tmp_path, "letters", download=True)) == 6
        assert len(datasets.STL10(tmp_path, "unlabeled", download=True)) == 3
        assert len(datasets.STL10(tmp_path, "test", download=True)) == 2
        assert len(datasets.SVHN(tmp_path, download=True)) == 6
        assert len(server.requests) == 3


def test_archives(tmp_path, server):
    server.files = {
        "a.zip": zipped({"deep/": b"", "deep/a": b"1"}),
        "b.tgz": tarred({"./b": b"2"}),
        "c.gz": gzip.compress(b"3"),
    }
    for name in server.files:
        datasets.utils.download_and_extract_archive(
            server.url + name, tmp_path, remove_finished=True
        )
    assert [(tmp_path / name).read_text() for name in ("deep/a", "b", "c")] == ["1", "2", "3"]
    write(tmp_path, {"deep/bad.tar.gz": tarred({"../outside": b"!"})})
    with pytest.raises(RuntimeError, match="would lie outside"):
        datasets.utils.extract_archive(tmp_path / "deep/bad.tar.gz")
    assert files_under(tmp_path) == ["a", "b", "bad.tar.gz", "c"]


def test_cifar_download(tmp_path, server, monkeypatch):
    server.files["cifar"] = packed = tarred(cifar_files() | {"../outside": b"!"})
    monkeypatch.setattr(datasets.CIFAR10, "url", server.url + "cifar")
    with pytest.raises(RuntimeError, match="wrong checksum"):
        datasets.CIFAR10(tmp_path / "data", download=True)
    assert files_under(tmp_path) == []

    monkeypatch.setattr(datasets.CIFAR10, "tgz_md5", hashlib.md5(packed).hexdigest())
    for _ in range(2):
        assert len(datasets.CIFAR10(tmp_path / "data", download=True)) == 30
        assert len(server.requests) == 2
    assert "outside" not in files_under(tmp_path)


def test_state_dict_from_url(tmp_path, server, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    state, file = {"weight": torch.arange(4.0)}, io.BytesIO()
    torch.save(state, file)
    name = f"net-{hashlib.sha256(file.getvalue()).hexdigest()[:8]}.pth"
    server.files = dict.fromkeys([name, "net-00000000.pth"], file.getvalue())
    with pytest.raises(ConnectionError, match="broke off"):
        hub.load_state_dict_from_url(f"{server.url}cut/{name}")
    with pytest.raises(RuntimeError, match="wrong checksum"):
        hub.load_state_dict_from_url(f"{server.url}net-00000000.pth", check_hash=True)
    for _ in range(2):
        assert_same(hub.load_state_dict_from_url(server.url + name, check_hash=True), state)
        assert len(server.requests) == 3
    assert os.listdir(tmp_path / "hub/checkpoints") == [name]
