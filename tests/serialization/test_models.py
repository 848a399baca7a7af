"""Parameters, sparse tensors, training state and whole models move between the libraries."""

import io
from pathlib import Path

import pytest
import torch
from oracle import assert_same

import minitorch

FIRST_CHECKPOINT = Path(__file__).with_name("version_0_1.pt")


def moved(libs, obj, **options):
    file = io.BytesIO()
    libs[0].save(obj, file)
    file.seek(0)
    return libs[1].load(file, **options)


def assert_alike(libs, written, read):
    """`assert_same`, for results that either library may have made."""
    if libs[0] is torch:
        written, read = read, written
    elif libs[1] is minitorch:
        read = moved((minitorch, torch), read)
    assert_same(written, read)


def test_parameters(libs):
    writer, reader = libs
    plain, frozen = writer.nn.Parameter(writer.ones(2)), writer.nn.Parameter(writer.ones(1), False)
    frozen.note = "kept"
    buffer = writer.nn.Buffer(writer.ones(1), persistent=False)
    plain, tied, frozen, buffer = moved(libs, [plain, plain, frozen, buffer])
    assert plain is tied and type(plain) is type(frozen) is reader.nn.Parameter
    assert (plain.requires_grad, frozen.requires_grad, frozen.note) == (True, False, "kept")
    assert isinstance(buffer, reader.nn.Buffer) and not buffer.persistent


@pytest.mark.filterwarnings("ignore:.*sparse:UserWarning")
@pytest.mark.parametrize("coalesced", [False, True])
def test_sparse_tensors(libs, coalesced):
    writer, _ = libs
    sparse = writer.sparse_coo_tensor([[2, 0, 2]], writer.arange(6.0).reshape(3, 2), (4, 2))
    sparse = sparse.coalesce() if coalesced else sparse
    loaded, parameter = moved(libs, [sparse, writer.nn.Parameter(sparse)])
    assert loaded.is_sparse and loaded.is_coalesced() == coalesced
    assert loaded._indices().tolist() == sparse._indices().tolist()
    assert loaded.to_dense().tolist() == sparse.to_dense().tolist()
    assert parameter.is_sparse and parameter.requires_grad


def trainer(t):
    model = t.nn.Sequential(t.nn.Conv1d(2, 3, 3), t.nn.BatchNorm1d(3), t.nn.Tanh())
    optimizer = t.optim.AdamW(model.parameters(), lr=0.01, eps=1e-3)
    scheduler = t.optim.lr_scheduler.MultiStepLR(optimizer, [1, 3])
    return {"model": model, "optimizer": optimizer, "scheduler": scheduler}


def train(t, model, optimizer, scheduler):
    for _ in range(2):
        optimizer.zero_grad()
        model(t.randn(4, 2, 5)).exp().mean().backward()
        optimizer.step()
        scheduler.step()
    return dict(model.state_dict())


def test_training_resumes_where_it_stopped(libs):
    writer, reader = libs
    writer.manual_seed(0)
    first, second = trainer(writer), trainer(reader)
    train(writer, **first)
    states = {name: part.state_dict() for name, part in first.items()}
    states, rng = moved(libs, (states, writer.get_rng_state()))
    expected = train(writer, **first)
    for name, part in second.items():
        part.load_state_dict(states[name])
    reader.set_rng_state(rng)
    assert_alike(libs, expected, train(reader, **second))


MODELS = {
    "convolutions": lambda nn: nn.Sequential(
        nn.Conv2d(3, 4, 3, padding="same"),
        nn.BatchNorm2d(4),
        nn.ZeroPad2d(1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.ConvTranspose2d(4, 4, 2),
        nn.PixelShuffle(2),
        nn.Upsample(scale_factor=2),
        nn.GroupNorm(1, 1),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Dropout(),
        nn.Linear(4, 2),
    ),
    "lstm": lambda nn: nn.Sequential(nn.Flatten(1, 2), nn.LSTM(4, 3, 2, bidirectional=True)),
    "gru": lambda nn: nn.Sequential(nn.Flatten(1, 2), nn.GRU(4, 3, batch_first=True)),
    "transformer": lambda nn: nn.Sequential(
        nn.Flatten(1, 2),
        nn.TransformerEncoder(
            nn.TransformerEncoderLayer(4, 2, 8, 0.1, "gelu", batch_first=True), 2
        ),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_whole_models(libs, name):
    writer, reader = libs
    model = MODELS[name](writer.nn).eval()
    allowed = [type(module) for module in MODELS[name](reader.nn).modules()]
    allowed += [(reader.nn.functional.gelu, "torch.nn.functional.gelu")]
    with pytest.raises(Exception, match="Sequential"):
        moved(libs, model)
    with reader.serialization.safe_globals(allowed):
        copies = [moved(libs, model), moved(libs, model, weights_only=False)]
    for copy in copies:
        assert type(copy) is reader.nn.Sequential
        assert list(copy.state_dict()) == list(model.state_dict())
        x = writer.randn(2, 3, 4, 4)
        assert_alike(libs, model(x), copy(moved(libs, x)))


def test_functions_held_by_a_model(libs):
    def functions(t):
        return [t.tanh, t.nn.functional.gelu, t.nn.functional.softmax, t.FloatTensor]

    loaded = moved(libs, functions(libs[0]), weights_only=False)
    assert loaded[1:] == functions(libs[1])[1:]
    assert loaded[0](libs[1].zeros(1)).item() == 0


def test_a_class_that_we_lack_is_named():
    with pytest.raises(
        RuntimeError, match=r"torch\.nn\.modules\.normalization\.CrossMap.*not have"
    ):
        moved((torch, minitorch), torch.nn.CrossMapLRN2d, weights_only=False)


def test_the_first_versions_checkpoint_still_loads():
    """Users keep such files. If this fails, mend the reader: never write the file again."""
    with minitorch.serialization.safe_globals([minitorch.nn.Linear]):
        found = minitorch.load(FIRST_CHECKPOINT)
    assert found["model"](minitorch.ones(2)).tolist() == [6]
    assert isinstance(found["state"]["weight"], minitorch.Tensor)
    assert found["state"]["weight"].data_ptr() == found["model"].weight.data_ptr()
    assert (found["view"].tolist(), found["view"].dtype) == ([1, 4], minitorch.bfloat16)
    opaque = found["opaque"]
    assert (opaque.is_opaque, opaque.format, opaque.tolist()) == (
        True,
        "nCw16c",
        [[[0, 1], [2, 3]]],
    )
    assert found["sparse"].to_dense().tolist() == [0, 5, 0]
    assert found["plain"] == (3, "text", minitorch.int8, minitorch.Size([2]))
