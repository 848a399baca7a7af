"""Ways to damage a file, for the tests of everything that reads one."""

import contextlib
import io
import pickle
import tarfile
import tracemalloc
import zipfile


def mutated(data, rng, pieces=()):
    """A few bytes changed, added, dropped or repeated. `pieces` are words of the file's format."""
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        start, source = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        repeated = data[source : source + rng.randint(1, 30)]
        choices = [rng.randbytes(1), rng.randbytes(4), b"\xff\xff\xff\x7f", b"\0", b"", repeated]
        new = rng.choice(pieces if pieces and rng.random() < 0.8 else choices)
        data[start : start + rng.choice([0, len(new), 1])] = new
    return bytes(data)


def zipped(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def tarred(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return file.getvalue()


def before_zip(pickled, keys=(), storages=b""):
    """A file in the format of PyTorch before 1.6."""
    head = b"".join(pickle.dumps(x, 2) for x in (0x1950A86A20F9469CFC6C, 1001, {}))
    return head + pickled + pickle.dumps(list(keys), 2) + storages


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@contextlib.contextmanager
def allocating_under(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        tracemalloc.stop()
