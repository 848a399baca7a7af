"""The formats of PyTorch before 1.6, which many published weights still have."""

import io
import pickle
import zipfile

import pytest
import torch
from damage import before_zip, zipped
from early_files import EARLY_FILES, STORAGE, VALUES, WEIGHT, call, geometry, text, v1, whole
from oracle import assert_same

import minitorch
from minitorch import hub
from minitorch.serialization import CheckpointError


def saved(lib, obj, **options):
    file = io.BytesIO()
    lib.save(obj, file, _use_new_zipfile_serialization=False, **options)
    file.seek(0)
    return file


def everything(t):
    x = t.arange(24).reshape(2, 3, 4)
    dtypes = [t.float64, t.float16, t.bfloat16, t.int32, t.int16, t.int8, t.uint8, t.bool]
    others = [x[0].float().to_sparse(), t.nn.Parameter(x.float()), t.empty(0, 2), t.tensor(0.5)]
    return [x, x[1].t(), *(x.to(dtype) for dtype in dtypes), *others]


def test_in_each_direction(libs):
    writer, reader = libs
    file = saved(writer, everything(writer))
    assert not file.getvalue().startswith(b"PK")
    loaded = reader.load(file)
    pair = (loaded, everything(torch)) if reader is minitorch else (everything(minitorch), loaded)
    assert_same(*pair, 0)
    loaded[0].zero_()
    assert not loaded[1].any()


@pytest.mark.parametrize("protocol", [1, 3, 4, 5])
def test_other_protocols(protocol):
    file = saved(torch, everything(torch), pickle_protocol=protocol)
    assert_same(minitorch.load(file, weights_only=protocol > 1), everything(torch), 0)


def test_an_opaque_tensor_keeps_its_format():
    x = minitorch.arange(12.0).reshape(1, 3, 4).to_opaque("nCw16c")
    loaded = minitorch.load(saved(minitorch, x))
    assert (loaded.format, loaded.tolist()) == ("nCw16c", x.tolist())
    assert torch.load(saved(minitorch, x)).tolist() == x.tolist()


def test_a_whole_model_with_its_source_code():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU())
    with pytest.raises(CheckpointError, match=r"Sequential.*weights_only=False"):
        minitorch.load(saved(torch, model))
    layers = [minitorch.nn.Sequential, minitorch.nn.Linear, minitorch.nn.ReLU]
    with minitorch.serialization.safe_globals(layers):
        loaded = minitorch.load(saved(torch, model))
    assert_same(loaded(minitorch.ones(2)), model(torch.ones(2)), 1e-6)


@pytest.mark.filterwarnings("ignore:TypedStorage")
@pytest.mark.parametrize("weights_only", [True, False])
@pytest.mark.parametrize("version", EARLY_FILES)
def test_as_python_2_and_early_versions_wrote_it(tmp_path, version, weights_only):
    path = tmp_path / "a.pth"
    path.write_bytes(EARLY_FILES[version])
    for lib, is_safe in (torch, False), (minitorch, weights_only):
        loaded = lib.load(path, {"cuda:1": "cpu"}, weights_only=is_safe)
        assert {name: x.tolist() for name, x in loaded.items()} == VALUES
        assert type(loaded["weight"]) is lib.nn.Parameter and loaded["weight"].requires_grad
        assert type(loaded["bias"]) is lib.Tensor and loaded._metadata == {}
    loaded["bias"].zero_()
    assert loaded["weight"].tolist() == [[0, 1, 2], [0, 0, 5]]


def test_the_strings_of_python_2():
    data = before_zip(whole(text("café") + v1(WEIGHT) + pickle.TUPLE2), ["7"], STORAGE)
    with pytest.raises(CheckpointError, match="encoding='latin1'"):
        minitorch.load(io.BytesIO(data))
    for encoding, expected in ("latin1", "café"), ("bytes", b"caf\xe9"):
        word, weight = minitorch.load(io.BytesIO(data), encoding=encoding)
        assert (word, weight.tolist()) == (expected, VALUES["weight"])


def test_before_scalars_a_tensor_without_dimensions_was_empty():
    pair = v1(geometry(pickle.NONE, 0, (), ())) + v1([b"N", b"K\0", b")", b")"]) + pickle.TUPLE2
    loaded = minitorch.load(io.BytesIO(before_zip(whole(pair), ["7"], STORAGE)))
    assert [x.shape for x in loaded] == [(0,), (0,)]


def test_the_backend_that_modules_once_held():
    backend = call("torch.nn.backends.thnn._get_thnn_function_backend")
    assert minitorch.load(io.BytesIO(before_zip(whole(backend)))) is None


@pytest.mark.parametrize("view", [b"(NK\4K\3t", b"(NK\0K\1t"], ids=["part", "tensor"])
def test_nothing_may_reach_beyond_a_part_of_a_storage(view):
    data = before_zip(whole(v1(geometry(view, 0, (2,), (1,)))), ["7"], STORAGE)
    with pytest.raises(CheckpointError, match="damaged"):
        minitorch.load(io.BytesIO(data))


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_through_the_hub(tmp_path, is_wrapped):
    data = EARLY_FILES["0.4"]
    wrapped = zipped({"net.pth": data}, zipfile.ZIP_DEFLATED)
    (tmp_path / "net").write_bytes(wrapped if is_wrapped else data)
    url, layer = (tmp_path / "net").as_uri(), minitorch.nn.Linear(3, 2)
    layer.load_state_dict(hub.load_state_dict_from_url(url, tmp_path / "cache", progress=False))
    assert layer.bias.tolist() == VALUES["bias"]
