"""Ways to damage a file, for the tests of everything that reads one."""

import contextlib
import io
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
