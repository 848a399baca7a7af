"""Small datasets and pictures in the published formats, for the readers' tests."""

import io
import pickle
import struct

import numpy as np
import scipy.io
from PIL import Image

rng = np.random.default_rng(0)
GREY = rng.integers(0, 256, (6, 5, 4), np.uint8)
COLOUR = rng.integers(0, 256, (6, 3072), np.uint8)
LARGE = rng.integers(0, 256, (6, 3, 96, 96), np.uint8)
LABELS = [3, 1, 4, 1, 5, 9]
PICTURE = Image.fromarray(rng.integers(0, 256, (9, 13, 3), np.uint8)).resize((37, 26))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def idx_bytes(array):
    return (
        struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape) + array.tobytes()
    )


def idx_files(train="train", test="t10k"):
    return {
        f"{train}-images-idx3-ubyte": idx_bytes(GREY),
        f"{train}-labels-idx1-ubyte": idx_bytes(np.uint8(LABELS)),
        f"{test}-images-idx3-ubyte": idx_bytes(GREY[:2]),
        f"{test}-labels-idx1-ubyte": idx_bytes(np.uint8(LABELS[:2])),
    }


def cifar_files(protocol=2):
    batch = {b"data": COLOUR, b"labels": LABELS}
    entries = {f"data_batch_{n}": batch for n in range(1, 6)} | {"test_batch": batch}
    entries["batches.meta"] = {b"label_names": [b"plane", b"car"]}
    return {f"cifar-10-batches-py/{k}": pickle.dumps(v, protocol) for k, v in entries.items()}


def svhn_files(labels=(10, *LABELS[1:])):
    file = io.BytesIO()
    pixels = COLOUR.reshape(6, 3, 32, 32).transpose(2, 3, 1, 0)
    scipy.io.savemat(file, {"X": pixels, "y": np.uint8(labels)[:, None]})
    return {"train_32x32.mat": file.getvalue()}


def stl10_files():
    files = {
        "train_X.bin": LARGE.tobytes(),
        "train_y.bin": bytes(LABELS),
        "test_X.bin": LARGE[:2].tobytes(),
        "test_y.bin": bytes(LABELS[:2]),
        "unlabeled_X.bin": LARGE[3:].tobytes(),
        "class_names.txt": b"airplane\nbird\n",
        "fold_indices.txt": b"0 1 \n4 2 0 \n",
    }
    return {f"stl10_binary/{name}": content for name, content in files.items()}
