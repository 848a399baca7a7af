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

import numpy as np
import pytest
import torch
from oracle import assert_same
from PIL import Image

import minitorch
from minitorch import hub
from minitorch.utils.data import DataLoader, Subset
from minitorch.vision import datasets
from minitorch.vision import transforms as T

rng = np.random.default_rng(0)
GREY = rng.integers(0, 256, (6, 5, 4), np.uint8)
COLOUR = rng.integers(0, 256, (6, 3072), np.uint8)
LABELS = [3, 1, 4, 1, 5, 9]


def idx_bytes(array):
    return (
        struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape) + array.tobytes()
    )


IMAGES = idx_bytes(GREY)
MNIST_FILES = {
    "train-images-idx3-ubyte": IMAGES,
    "train-labels-idx1-ubyte": idx_bytes(np.uint8(LABELS)),
    "t10k-images-idx3-ubyte": idx_bytes(GREY[:2]),
    "t10k-labels-idx1-ubyte": idx_bytes(np.uint8(LABELS[:2])),
}


def cifar_files(protocol=2):
    batch = {b"data": COLOUR, b"labels": LABELS}
    entries = {f"data_batch_{n}": batch for n in range(1, 6)} | {"test_batch": batch}
    entries["batches.meta"] = {b"label_names": [b"plane", b"car"]}
    return {f"cifar-10-batches-py/{k}": pickle.dumps(v, protocol) for k, v in entries.items()}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def files_under(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def root(tmp_path):
    write(tmp_path / "MNIST/raw", MNIST_FILES)
    write(tmp_path, cifar_files())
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


@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.CIFAR10])
def test_absent_files(kind, tmp_path):
    with pytest.raises(RuntimeError, match="download=True"):
        kind(tmp_path)


@pytest.mark.parametrize(
    "kind, mean", [(datasets.MNIST, 0.13), (datasets.CIFAR10, (0.1, 0.2, 0.3))]
)
def test_one_step_gives_what_pil_images_give(root, kind, mean, monkeypatch):
    steps = [T.ToTensor(), T.Normalize(mean, 0.3, inplace=True)]

    def batches(transforms):
        minitorch.manual_seed(0)
        dataset = kind(root, transform=T.Compose(transforms), target_transform=lambda y: y / 2)
        dataset.data, dataset.targets = dataset.data[1:], dataset.targets[1:]
        loader = DataLoader(Subset(dataset, [4, 0, 2]), 2, shuffle=True)
        return [(x.dtype, x.stride(), x.tolist()) for batch in loader for x in batch]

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
    assert seen == [(1, 5, 4)] * 12
    assert next(iter(DataLoader(Indexed(root, transform=T.ToTensor()), 2))).tolist() == [0, 1]


def test_without_pillow(root):
    script = """
import sys
sys.modules["PIL"] = None
from minitorch.vision import datasets, transforms
print(datasets.MNIST(sys.argv[1], transform=transforms.ToTensor())[0][0].numel())
datasets.MNIST(sys.argv[1])[0]
"""
    result = subprocess.run([sys.executable, "-c", script, root], capture_output=True, text=True)
    assert result.stdout == "20\n"
    assert 'pip install ".[vision]"' in result.stderr


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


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


def test_cifar_download(tmp_path, server, monkeypatch):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in (cifar_files() | {"../outside": b"!"}).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    server.files["cifar"] = packed.getvalue()
    monkeypatch.setattr(datasets.CIFAR10, "url", server.url + "cifar")
    with pytest.raises(RuntimeError, match="wrong checksum"):
        datasets.CIFAR10(tmp_path / "data", download=True)
    assert files_under(tmp_path) == []

    monkeypatch.setattr(datasets.CIFAR10, "tgz_md5", hashlib.md5(packed.getvalue()).hexdigest())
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
