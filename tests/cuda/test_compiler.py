"""NVRTC compiles our kernels for sm_90 with no GPU, and the caches keep what it gives."""

import os
import re
import types
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import kernel_cases as cases
import numpy as np
import pytest
from kernel_cases import kernels_for, kernels_of

import minitorch as mt
from minitorch.core.windows import Window
from minitorch.kernels.cuda import columns, compiler, elementwise, geometry, launching

pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC is for Linux")

SOURCE = 'extern "C" __global__ void one(int* x) { *x = 1; }'
ELF = b"\x7fELF"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINITORCH_CUDA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiles(monkeypatch):
    monkeypatch.setattr(compiler, "compile", spy := mock.Mock(wraps=compiler.compile))
    return spy


def assert_compile(kernels, architecture="sm_90"):
    kernels = list(dict.fromkeys(kernels))
    cubin = compiler.compile(launching.program(kernels), architecture)
    assert kernels and cubin.startswith(ELF)
    assert [k.name for k in kernels if f".text.{k.symbol}\0".encode() not in cubin] == []


def ptx(kernels):
    return compiler.compile(launching.program(kernels), "compute_90").decode()


def column_kernels(cupy, dtypes):
    window = Window((5,), (3,), (3,), (1,), (0,), (1,))

    def both():
        for pixel, column in dtypes:
            matrix = cupy.empty((3, 3), column)
            columns.im2col(cupy.empty((1, 1, 5), pixel), matrix, window)
            columns.col2im(matrix, cupy.empty((1, 1, 5), column), window)

    return kernels_of(both)


@pytest.mark.parametrize(
    "dtype",
    [
        d if d in ("float32", "int64") else pytest.param(d, marks=pytest.mark.slow)
        for d in cases.DTYPES
    ],
)
def test_every_op(cupy, dtype):
    assert_compile(kernels_for(cupy, cases.every_op(dtype)))


def test_float32_and_int64_leave_no_formula_out():
    formulas = [formula for formula, _ in cases.FORMULAS.values()]
    assert all(cases.takes(f, "float32") or cases.takes(f, "int64") for f in formulas)


def test_each_request_dtype_and_width(cupy):
    assert_compile(kernels_for(cupy, cases.every_request() + cases.every_dtype_and_width()))


def test_the_whole_vocabulary_in_the_other_dtypes(cupy):
    names = ["abs", "floor", "ceil", "round", "trunc", "_clamp", "pow", "floor_divide", "remainder"]
    names += ["copysign", "asin", "hypot", "tan", "sin_backward", "sin", "sinh", "mish", "_gelu"]
    names += ["sigmoid", "log", "isinf", "bitwise_not"]
    samples = [
        cases.sample(name, dtype)
        for name in names
        for dtype in ("float64", "uint8", "bool")
        if cases.takes(cases.FORMULAS[name][0], dtype)
    ]
    assert_compile(kernels_for(cupy, samples))


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90", "sm_120"])
def test_casts_to_and_from_16_bits_need_no_header(cupy, architecture):
    names = ["float16", "bfloat16", "float64", "int8"]
    arrays = [cupy.empty(1, cases.DTYPES[name].numpy) for name in names]
    pairs = [(a, b) for a in arrays for b in arrays if 2 in (a.dtype.itemsize, b.dtype.itemsize)]
    assert_compile(kernels_of(lambda: [elementwise.copy(*pair) for pair in pairs]), architecture)


@pytest.mark.parametrize("index", ["int32", "int64"])
def test_strided_and_convolution_kernels(cupy, monkeypatch, fresh_plans, index):
    monkeypatch.setattr(geometry, "index_type", lambda *extents: index)
    dtypes = [(np.float32, np.float32), (np.float64, np.float64), (np.int16, np.int32)]
    assert_compile(kernels_for(cupy, cases.every_layout()) + column_kernels(cupy, dtypes))


def test_random_numbers(cupy):
    def draws():
        for dtype in (mt.float32, mt.float64):
            mt.empty(3, dtype=dtype, device="cuda").uniform_().normal_().exponential_().bernoulli_()
        mt.randint(5, (3,), device="cuda")

    assert_compile(kernels_of(draws))


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16", "uint8"])
def test_vectors_move_16_bytes_at_once_and_nothing_spills(cupy, dtype):
    text = ptx(kernels_for(cupy, [cases.sample("mul", dtype, ["add"])]))
    moves = re.findall(r"\b(ld|st)\.global[.\w]*\.v(\d)\.[a-z](\d+)", text)
    assert {int(count) * int(bits) for _, count, bits in moves} == {128}
    # Two vectors each of two operands and the target, all in flight before the first store.
    assert [move[0] for move in moves] == ["ld"] * 6 + ["st"] * 2
    assert ".local" not in text


def test_only_a_number_as_exponent_is_tested_for_shortcuts(cupy):
    def has_shortcuts(exponent):
        x = mt.ones(4, device="cuda", requires_grad=True)
        seed, exponent = x.detach(), exponent(x.detach())
        kernels = kernels_of(lambda: mt.autograd.grad(x**exponent, x, seed))
        return ["pow_of_number" in kernel.body for kernel in kernels if "pow" in kernel.name]

    assert has_shortcuts(lambda x: 3) == [True, True]
    assert has_shortcuts(lambda x: x) == [False, False]


def test_the_device_lays_arguments_out_as_we_pack_them(cupy, monkeypatch):
    sizes = {}
    monkeypatch.setattr(launching, "load", lambda k: lambda b, t, a: sizes.update({k: len(a)}))
    for case in [cases.sample("add", "int8"), *cases.every_layout()[:2]]:
        case.launch(cupy)
    window = Window((5,), (3,), (3,), (1,), (0,), (1,))
    columns.im2col(cupy.empty((1, 1, 5), np.float32), cupy.empty((3, 3), np.float32), window)
    declared = re.findall(r"\.param \.align 8 \.b8 (\w+)_param_0\[(\d+)\]", ptx(list(sizes)))
    assert dict(declared) == {kernel.symbol: str(size) for kernel, size in sizes.items()}


def test_an_error_shows_the_source_and_the_log(folder):
    with pytest.raises(compiler.CompileError) as caught:
        compiler.cached_cubin(SOURCE.replace("{ *x = 1", "{\n*x = nothing"), "sm_90")
    assert "   2 *x = nothing; }" in str(caught.value)
    assert 'kernel.cu(2): error: identifier "nothing" is undefined' in str(caught.value)
    assert not folder.exists()
    with pytest.raises(compiler.CompileError, match=r"(?s)for sm_50:.*gpu-architecture"):
        compiler.cached_cubin(SOURCE, "sm_50")


def test_the_disk_cache_is_keyed_by_all_that_shapes_a_cubin(folder, compiles, monkeypatch):
    def twice(source=SOURCE, architecture="sm_90"):
        assert len({compiler.cached_cubin(source, architecture) for _ in range(2)}) == 1
        assert compiles.call_count == len(list(folder.iterdir()))
        return compiles.call_count

    assert [twice(), twice(SOURCE + "\n"), twice(architecture="sm_80")] == [1, 2, 3]
    monkeypatch.setattr(compiler, "OPTIONS", ("--std=c++20",))
    assert twice() == 4
    monkeypatch.setattr(compiler, "version", lambda: (99, 0))
    assert twice() == 5
    monkeypatch.setattr(compiler, "headers", lambda: {"numbers.cuh": ""})
    assert twice() == 6


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:32], lambda b: b[:-1], lambda b: b[:99] + b"?" + b[100:]]
)
def test_a_damaged_entry_is_replaced(folder, compiles, damage):
    cubin = compiler.cached_cubin(SOURCE, "sm_90")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compiler.cached_cubin(SOURCE, "sm_90") for _ in range(2)] == [cubin] * 2
    assert compiles.call_count == 2


def test_a_cache_that_cannot_be_written_is_done_without(folder, monkeypatch):
    folder.write_text("a file, in the folder's place")
    assert compiler.cached_cubin(SOURCE, "sm_90").startswith(ELF)
    assert folder.read_text() == "a file, in the folder's place"
    folder.unlink()
    monkeypatch.setattr("pathlib.Path.write_bytes", mock.Mock(side_effect=OSError("disk full")))
    assert compiler.cached_cubin(SOURCE, "sm_90").startswith(ELF)
    assert os.listdir(folder) == []


def test_writers_at_once_leave_one_whole_entry(folder, compiles):
    with ThreadPoolExecutor(4) as pool:
        (cubin,) = set(pool.map(compiler.cached_cubin, [SOURCE] * 4, ["sm_90"] * 4))
    compiles.reset_mock()
    assert compiler.cached_cubin(SOURCE, "sm_90") == cubin
    assert len(os.listdir(folder)) == 1 and not compiles.called


def test_the_cache_follows_xdg(monkeypatch, tmp_path):
    monkeypatch.delenv("MINITORCH_CUDA_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert compiler.cache_folder() == tmp_path / "minitorch" / "cuda"


def test_a_kernel_is_loaded_once_and_gets_its_argument_by_value(monkeypatch, request):
    cuda = mock.Mock(**{"Device.return_value.compute_capability": "90"})
    monkeypatch.setattr(launching, "cupy", types.SimpleNamespace(cuda=cuda))
    request.addfinalizer(launching.load.cache_clear)
    body = (
        "struct Launch { float* out; int64 n; double x; MT_DEVICE void run() const { *out = x; } };"
    )
    kernel = launching.Kernel("größe", "numbers.cuh", body)
    for threads in (0, 1, 257):
        kernel.launch(threads, [2**63, -1, 0.5])

    module = cuda.Module.return_value
    module.get_function.assert_called_once_with(kernel.symbol)
    assert f".text.{kernel.symbol}\0".encode() in module.load.call_args.args[0]
    calls = [call.args for call in module.get_function.return_value.call_args_list]
    assert [call[:2] for call in calls] == [((1,), (256,)), ((2,), (256,))]
    (argument,) = calls[0][2]
    assert argument.size == 1 and argument.view("u8,i8,f8").item() == (2**63, -1, 0.5)
