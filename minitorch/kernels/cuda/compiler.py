"""NVRTC, and the cache of its results on disk. Neither needs a GPU or a driver."""

import contextlib
import functools
import hashlib
import importlib
import os
import tempfile
from pathlib import Path
from typing import Any

# No fast math: results must be the CPU's, for subnormals, infinities and NaN too.
OPTIONS = ("--std=c++17",)
_DIGEST_BYTES = hashlib.sha256().digest_size


class CompileError(RuntimeError):
    """NVRTC refused a kernel."""


@functools.cache
def headers() -> dict[str, str]:
    files = sorted(Path(__file__).parent.glob("*.cuh"))
    return {file.name: file.read_text(encoding="utf-8") for file in files}


def version() -> tuple[int, int]:
    """NVRTC's. Raises ImportError or RuntimeError if it is not installed."""
    return tuple(_call("Version"))


def compile(source: str, architecture: str) -> bytes:
    """A cubin for an architecture such as sm_90, or PTX for one such as compute_90."""
    names, texts = ([text.encode() for text in part] for part in (headers(), headers().values()))
    options = [option.encode() for option in (*OPTIONS, f"--gpu-architecture={architecture}")]
    (program,) = _call("CreateProgram", source.encode(), b"kernel.cu", len(names), texts, names)
    try:
        (status,) = _nvrtc().nvrtcCompileProgram(program, len(options), options)
        if status:
            log = _fetch("ProgramLog", program).rstrip(b"\0").decode(errors="replace")
            listing = [f"{number:4} {line}" for number, line in enumerate(source.splitlines(), 1)]
            heading = "NVRTC {}.{} could not compile this for {}:".format(*version(), architecture)
            raise CompileError("\n".join([heading, *listing, f"{status.name}:", log]))
        return _fetch("CUBIN" if architecture.startswith("sm_") else "PTX", program)
    finally:
        _call("DestroyProgram", program)


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "minitorch", "cuda")
    return Path(os.path.expanduser(os.environ.get("MINITORCH_CUDA_CACHE") or default))


def cached_cubin(source: str, architecture: str) -> bytes:
    """A cache that is damaged or cannot be written costs only the time to compile again."""
    key = repr((source, headers(), OPTIONS, architecture, version()))
    path = cache_folder() / hashlib.sha256(key.encode()).hexdigest()
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        digest, cubin = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if hashlib.sha256(cubin).digest() == digest:  # the driver takes a cubin on trust
            return cubin
    cubin = compile(source, architecture)
    with contextlib.suppress(OSError):
        _write_whole(path, hashlib.sha256(cubin).digest() + cubin)
    return cubin


def _write_whole(path: Path, content: bytes) -> None:
    """Other processes may be reading or writing the same file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        draft.replace(path)


def _nvrtc() -> Any:
    return importlib.import_module("cuda.bindings.nvrtc")


def _call(function: str, *arguments: Any) -> Any:
    status, *results = getattr(_nvrtc(), f"nvrtc{function}")(*arguments)
    if status:
        raise RuntimeError(f"nvrtc{function} failed with {status.name}")
    return results


def _fetch(what: str, program: Any) -> bytes:
    (size,) = _call(f"Get{what}Size", program)
    buffer = bytearray(size)
    _call(f"Get{what}", program, buffer)
    return bytes(buffer)
