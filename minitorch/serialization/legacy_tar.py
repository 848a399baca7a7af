"""The container of PyTorch's first releases: a tar with the storages, the tensors and a pickle."""

import itertools
import struct
import tarfile
from typing import IO, Any

from minitorch.serialization import legacy, limits, rebuild, skimming, streams
from minitorch.serialization.errors import CheckpointError

_MEMBERS = {"sys_info", "pickle", "tensors", "storages"}


class Reader(legacy.Reader):
    """Its pickle refers to whole tensors, by their keys in `tensors`."""

    def _read(self, file: IO[bytes], head: bytes) -> bytes:
        with tarfile.open(fileobj=file, mode="r:") as tar:
            infos = list(itertools.islice(tar, len(_MEMBERS)))
            if infos[0].name not in _MEMBERS:
                raise CheckpointError("it is a tar archive but not a checkpoint. Unpack it")
            # A sparse member could be of any size.
            members: Any = {i.name: tar.extractfile(i) for i in infos if i.isreg() and not i.sparse}
            self._read_tensors(members["tensors"], self._read_storages(members["storages"]))
            return skimming.skim(members["pickle"])[0]

    def _read_storages(self, file: IO[bytes]) -> dict[str, tuple[Any, ...]]:
        """Each storage's persistent id, as the next format would spell it."""
        references: dict[str, tuple[Any, ...]] = {}
        for _ in range(skimming.plain_data(file)):
            number, location, name = skimming.plain_data(file)
            limits.require_strings([name])
            key, kind = _key(number), rebuild.storage_type(name)
            self._storages[key] = array = legacy.read_storage(file, kind)
            references[key] = ("storage", kind, key, location, array.size)
        for part, whole, start, count in skimming.plain_data(file):
            references[_key(part)] = (*references[_key(whole)][:5], (_key(part), start, count))
        return references

    def _read_tensors(self, file: IO[bytes], references: dict[str, tuple[Any, ...]]) -> None:
        for _ in range(skimming.plain_data(file)):
            number, storage, _ = skimming.plain_data(file)
            (rank,) = struct.unpack("<I4x", streams.read_exactly(file, 8))
            data = streams.read_exactly(file, 8 * (2 * rank + 1))
            *sizes, offset = struct.unpack(f"<{2 * rank + 1}q", data)
            geometry = offset, tuple(sizes[:rank]), tuple(sizes[rank:])
            self.tensors[_key(number)] = references.get(_key(storage)), *geometry


def _key(address: int) -> str:
    return str(int.from_bytes(address.to_bytes(8)))  # refuses all but an address
