"""Every public op and layer takes opaque and sparse operands, and gives the strided values.

The arguments come from PyTorch's own samples, and from `OTHER_CALLS` for names that have none.
"""

import collections
import functools
import inspect
import itertools
import random

import numpy as np
import pytest
import torch
from hypothesis import settings
from oracle import gradients, tensors_of, values

import minitorch as mt
from minitorch import nn
from minitorch.compat import twins
from minitorch.nn import functional as F
from minitorch.nn.utils import rnn

DTYPES = (torch.float32, torch.int64)
BLOCKED_FORMATS = {3: "nCw16c", 4: "nChw16c", 5: "nCdhw16c"}
NAMESPACES = {"": mt, "nn.functional.": F, "linalg.": mt.linalg, "Tensor.": mt.Tensor, "nn.": nn}
NAMESPACES |= {"nn.utils.rnn.": rnn, "nn.grad.": nn.grad, "nn.init.": nn.init}
NAMESPACES |= {"special.": mt.special}
PUBLIC = {
    prefix + name: member
    for prefix, namespace in NAMESPACES.items()
    for name, member in inspect.getmembers(namespace, callable)
    if not name.startswith(("_", "get_", "set_"))
    and (namespace in (mt, mt.Tensor, nn) or name in getattr(namespace, "__all__", [name]))
    and (inspect.isroutine(member) or (namespace in (nn, rnn) and inspect.isclass(member)))
    and (namespace is not mt or name not in twins.__all__)  # they only call nn.functional
    and (namespace is not nn.init or name.endswith("_"))
    and (namespace is not nn.grad or name[4].isdigit())
}

NEED_STRIDES = """as_strided as_strided_ data_ptr numpy storage_offset stride swapaxes_ swapdims_ t_
    transpose_ untyped_storage view view_as as_strided_scatter dim_order is_set_to storage
    to_dlpack"""
GIVE_STRIDED = "new new_empty_strided new_tensor to_dense vmap"
NEED_SPARSE = (
    "coalesce indices is_coalesced values ccol_indices col_indices crow_indices row_indices"
)
TAKE_NO_TENSOR = """arange are_deterministic_algorithms_enabled broadcast_shapes can_cast compile
    empty empty_strided eye from_dlpack from_numpy frombuffer full initial_seed is_autocast_enabled
    is_grad_enabled is_inference_mode_enabled linspace load logspace manual_seed ones promote_types
    rand randint randn randperm seed tril_indices triu_indices use_deterministic_algorithms zeros
    bartlett_window blackman_window hamming_window hann_window kaiser_window
    from_file is_deterministic_algorithms_warn_only_enabled range scalar_tensor sym_max sym_min
    Module ModuleDict ModuleList ParameterDict ParameterList RNNBase RNNCellBase
    LinearCrossEntropyOptions UninitializedBuffer UninitializedParameter"""
COMPUTE_NOTHING = """is_conj is_neg
    backward cuda dense_dim detach_ dim element_size is_complex is_contiguous
    is_floating_point is_pinned is_tensor ndimension nelement numel register_hook
    register_post_accumulate_grad_hook requires_grad_ result_type retain_grad save size sparse_dim
    tolist is_shared share_memory_ is_inference is_nonzero is_same_size is_signed is_storage
    typename"""
LEFT_OUT = f"{NEED_STRIDES} {GIVE_STRIDED} {NEED_SPARSE} {TAKE_NO_TENSOR} {COMPUTE_NOTHING}".split()

NEED_DENSE = {"resize_", "resize_as_", "to_sparse"}
UNSET_VALUES = {"empty_like", "new_empty", "resize_", "resize_as_"}
# Each result comes from one operand. The others are passed through, or give a shape or a dtype.
FOLLOW_ONE_OPERAND = {
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_tensors", "expand_as", "meshgrid",
    "reshape_as", "to", "type_as",
}  # fmt: skip
STRIDED_LENGTHS = {"pack_padded_sequence", "pack_sequence", "pad_packed_sequence"}


def last_part(name):
    return name.rpartition(".")[2]


def convert(value, tensor):
    """A sample's arguments for minitorch. `tensor` converts each of PyTorch's tensors."""
    if isinstance(value, torch.Tensor):
        return tensor(value)
    if isinstance(value, torch.dtype | torch.memory_format | torch.layout):
        return getattr(mt, str(value).removeprefix("torch."))
    if isinstance(value, torch.device):
        return str(value)
    if isinstance(value, dict):
        return {key: convert(item, tensor) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(convert(x, tensor) for x in value)
    return value


def as_opaque(tensor, packed):
    return tensor.to_opaque(BLOCKED_FORMATS.get(tensor.ndim, "plain") if packed else "plain")


def as_sparse(tensor, packed):
    return tensor.to_sparse(1 if packed and tensor.ndim else None)


def run(function, args, kwargs, lay_out=None, chosen=(), packed=False):
    """The operands, results and gradients, with the tensors numbered in `chosen` laid out."""
    operands = []

    def operand(source):
        tensor = mt.tensor(source.detach().contiguous().numpy())
        if len(operands) in chosen:
            tensor = lay_out(tensor, packed)
        operands.append(tensor.requires_grad_(source.requires_grad))
        return tensor

    args, kwargs = convert((args, kwargs), operand)
    mt.manual_seed(0)
    results = tensors_of(mt, function(*args, **kwargs))
    leaves = [x for x in operands if x.requires_grad]
    found = gradients(mt, results, leaves) if leaves else []
    assert [g.is_opaque for g in found] == [x.is_opaque for x in leaves]
    return operands, results, list(found)


def sweep(name, lay_out, function, args, kwargs):
    """All operands laid out, in each format, and then each one alone. False if the call is bad."""
    try:
        operands, results, grads = run(function, args, kwargs)
    except Exception:
        return False
    if not operands:
        return False
    everything = list(range(len(operands)))
    cases = [(everything, False)]
    if any(x.ndim in BLOCKED_FORMATS for x in operands):
        cases.append((everything, True))
    if len(operands) > 1:
        cases += [([position], True) for position in everything]
    for chosen, packed in cases:
        case = f"{name}{[tuple(x.shape) for x in operands]}, {chosen=}, {packed=}"
        try:
            ours = run(function, args, kwargs, lay_out, chosen, packed)
        except Exception as error:
            raise AssertionError(f"{case}: {error!r}") from error
        for found, expected in zip(itertools.chain(*ours), operands + results + grads, strict=True):
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype), case
            if last_part(name) not in UNSET_VALUES:
                np.testing.assert_allclose(values(found), values(expected), 1e-3, 1e-3, True, case)
        if lay_out is as_opaque:
            check_layouts(name, operands, chosen, ours[1], case)
    return True


def check_layouts(name, operands, opaque, results, case):
    is_in_place, results = name.endswith("_"), [y for y in results if not y.layout.is_sparse]
    if len(opaque) < len(operands) and not is_in_place:
        alone = operands[opaque[0]]  # lengths, offsets, masks and numbers need not decide
        decides = alone.numel() and (opaque == [0] or (alone.requires_grad and alone.ndim))
        results = results[:1] if decides and last_part(name) not in FOLLOW_ONE_OPERAND else []
    if last_part(name) in STRIDED_LENGTHS:
        results = results[:1]
    assert all(y.is_opaque == (0 in opaque or not is_in_place) for y in results), case


def function_for(name):
    function = PUBLIC[name]
    if name.endswith("_"):  # a leaf may not be written to
        return lambda x, *args, **kwargs: function(x.clone(), *args, **kwargs)
    return function


def op_calls(name, op, dtype):
    if op.supports_dtype(dtype, "cpu"):
        differentiable = dtype.is_floating_point and op.supports_autograd
        for sample in op.sample_inputs_func(op, "cpu", dtype, differentiable):
            yield function_for(name), (sample.input, *sample.args), sample.kwargs


def names_of(op):
    """Each of our spellings: function and method, in place or not."""
    for spelling in [op.name, *(alias.name for alias in op.aliases)]:
        for name in (spelling, f"Tensor.{spelling}", f"{spelling}_", f"Tensor.{spelling}_"):
            if name in PUBLIC and name not in OTHER_CALLS and last_part(name) not in LEFT_OUT:
                yield name


def layer_calls(name, info):
    for sample in info.module_inputs_func(info, "cpu", torch.float32, True, True):
        made, called = sample.constructor_input, sample.forward_input
        args, kwargs = convert((made.args, made.kwargs), lambda x: mt.tensor(x.detach().numpy()))
        yield through_layer(name, *args, **kwargs), called.args, called.kwargs


def through_layer(name, *args, **kwargs):
    return lambda *inputs, **options: PUBLIC[name](*args, **kwargs)(*inputs, **options)


def floats(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).requires_grad_()


def shorts(*shape):
    return (floats(*shape) * 5).short()


def unpooling(rank):
    return getattr(torch.nn.functional, f"max_pool{rank}d")(image(rank), 2, return_indices=True)


def image(rank=2):
    return floats(2, 4, *[4] * rank)


def filters(rank=2):
    return floats(4, 4, *[1] * rank)


def packed(function):
    return lambda *sequences: function(rnn.pack_sequence(sequences, enforce_sorted=False))


MATRIX, SEQUENCES = floats(4, 4), [floats(2, 3), floats(4, 3), floats(1, 3)]
ROWS, LENGTHS = torch.tensor([[0, 3], [2, 2]]), torch.tensor([3, 1])
SHORT_IMAGE, SHORT_FILTERS = shorts(2, 4, 3, 3), shorts(4, 4, 1, 1)

# The arguments of one call, after the function to call if that is not the name's own.
OTHER_CALLS = {
    **{f"Tensor.{name}": [image()] for name in ("cpu", "detach", "pin_memory", "relu", "relu_")},
    **{name: [image()] for name in ("as_tensor", "detach", "relu", "relu_", "tensor")},
    **{name: [MATRIX] for name in ("slogdet", "Tensor.slogdet", "Tensor.to_sparse_coo")},
    **{name: [image()] for name in ("Tensor.to_opaque", "Tensor.to_mkldnn")},
    "Tensor.as_subclass": [lambda x: x.as_subclass(mt.Tensor), image()],
    "Tensor.copy_": [image(), floats(4, 1)],
    "Tensor.fill_diagonal_": [MATRIX, 2],
    "pdist": [MATRIX],
    "Tensor.random_": [image(), 9],
    "poisson": [image().exp()],
    "binomial": [ROWS.float(), floats(2).sigmoid()],
    "Tensor.type": [image(), torch.float64],
    "Tensor.type_as": [image(), ROWS],
    "Tensor.sparse_mask": [lambda x: x.sparse_mask(mt.eye(4).to_sparse()), MATRIX],
    "sparse_coo_tensor": [ROWS, floats(2)],
    "sparse_csr_tensor": [torch.tensor([0, 1, 2]), LENGTHS, floats(2)],
    "sparse_csc_tensor": [torch.tensor([0, 1, 2]), LENGTHS, floats(2)],
    "sparse_compressed_tensor": [
        lambda x: mt.sparse_compressed_tensor([0, 2], [0, 3], x, layout=mt.sparse_csr),
        floats(2),
    ],
    **{name: [MATRIX] for name in ("Tensor.to_sparse_csr", "Tensor.to_sparse_csc", "asarray")},
    "Tensor.apply_": [MATRIX.detach(), abs],
    "Tensor.float_power_": [lambda x: x.double().float_power_(2), MATRIX],
    "vander": [floats(3)],
    "spmm": [lambda x: mt.spmm(mt.eye(4).to_sparse(), x), MATRIX],
    **{
        name: [lambda x, name=name: PUBLIC[name](x * (1 + 2j), *[6] * ("istft" in name)), MATRIX]
        for name in ("imag", "view_as_real", "Tensor.view_as_real", "istft", "Tensor.istft")
    },
    "einsum": ["bchw,cd->bd", image(), MATRIX],
    "where": [image() > 0, image(), MATRIX],
    **{f"special.{name}": [MATRIX.detach().exp()] * 2 for name in ("gammainc", "gammaincc")},
    "chain_matmul": [MATRIX, MATRIX, MATRIX],
    **{name: [MATRIX.detach(), 2] for name in ("pca_lowrank", "svd_lowrank")},
    **{name: [1, MATRIX] for name in ("polygamma", "special.polygamma")},
    "int_conv": [SHORT_IMAGE, SHORT_FILTERS],
    "int_conv_input": [SHORT_IMAGE.shape, SHORT_FILTERS, SHORT_IMAGE],
    "int_conv_weight": [SHORT_IMAGE, SHORT_FILTERS.shape, SHORT_IMAGE],
    "mkldnn_convolution": [image(), filters(), floats(4), (0, 0), (1, 1), (1, 1), 1],
    "nn.functional.affine_grid": [floats(2, 2, 3), (2, 1, 3, 4), True],
    "nn.functional.dropout1d": [image(1)],
    "nn.functional.embedding": [ROWS, MATRIX],
    "nn.functional.fold": [image(1), (3, 3), 2],
    "nn.functional.grouped_mm": [image(1), image(1)],
    "nn.functional.gumbel_softmax": [image(), 1, True],
    "nn.functional.triplet_margin_with_distance_loss": [MATRIX, floats(1, 4), floats(4, 1)],
    "nn.functional.upsample": [image(), 7],
    "nn.EmbeddingBag": [through_layer("nn.EmbeddingBag", 4, 3, mode="max"), ROWS],
    "nn.LazyLinear": [through_layer("nn.LazyLinear", 3), image()],
    "nn.AdaptiveLogSoftmaxWithLoss": [
        through_layer("nn.AdaptiveLogSoftmaxWithLoss", 4, 4, [1, 3], 2.0),
        MATRIX,
        ROWS.flatten(),
    ],
    "nn.Fold": [through_layer("nn.Fold", 3, 2), image(1)],
    "nn.Parameter": [image()],
    "nn.Buffer": [image()],
    "nn.Sequential": [through_layer("nn.Sequential", nn.ReLU()), image()],
    "nn.TransformerDecoder": [
        lambda *x: nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 8), 2)(*x),
        *[image(1)] * 2,
    ],
    "nn.TransformerEncoder": [
        lambda x: nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), 2)(x),
        image(1),
    ],
    "nn.utils.rnn.invert_permutation": [LENGTHS],
    "nn.utils.rnn.pack_padded_sequence": [
        lambda x: rnn.pack_padded_sequence(x, mt.tensor([3, 1]).to_opaque(), True),
        image(1),
    ],
    "nn.utils.rnn.pack_sequence": [SEQUENCES, False],
    "nn.utils.rnn.pad_packed_sequence": [packed(rnn.pad_packed_sequence), *SEQUENCES],
    "nn.utils.rnn.pad_sequence": [SEQUENCES],
    "nn.utils.rnn.unpack_sequence": [packed(rnn.unpack_sequence), *SEQUENCES],
    "nn.utils.rnn.unpad_sequence": [image(1), LENGTHS, True],
    "nn.utils.rnn.PackedSequence": [
        packed(lambda x: nn.LSTM(3, 2, bidirectional=True)(x)[0].data),
        *SEQUENCES,
    ],
    "nn.init.constant_": [image(), 2],
    "nn.init.eye_": [MATRIX],
    "nn.init.sparse_": [MATRIX, 0.5],
}
for rank in (1, 2, 3):
    OTHER_CALLS |= {
        f"nn.functional.lp_pool{rank}d": [image(rank), 2, 2],
        f"nn.MaxUnpool{rank}d": [through_layer(f"nn.MaxUnpool{rank}d", 2), *unpooling(rank)],
        f"nn.functional.max_pool{rank}d_with_indices": [image(rank), 2],
        f"nn.functional.adaptive_max_pool{rank}d_with_indices": [image(rank), 3],
        f"nn.grad.conv{rank}d_input": [image(rank).shape, filters(rank), image(rank)],
        f"nn.grad.conv{rank}d_weight": [image(rank), filters(rank).shape, image(rank)],
    }
    for family, *args in [
        ("Conv", 2, 1),
        ("ConvTranspose", 2, 1),
        ("BatchNorm",),
        ("InstanceNorm",),
    ]:
        name = f"nn.Lazy{family}{rank}d"
        OTHER_CALLS[name] = [through_layer(name, *args), image(rank)]
for rank in (2, 3):
    OTHER_CALLS[f"nn.functional.fractional_max_pool{rank}d_with_indices"] = [image(rank), 2, 2]
for name, count, *args in [
    ("AlphaDropout", 1), ("ChannelShuffle", 1, 2), ("CosineSimilarity", 2), ("Dropout", 1),
    ("Dropout2d", 1), ("Dropout3d", 1), ("FeatureAlphaDropout", 1), ("Flatten", 1),
    ("Hardsigmoid", 1), ("Identity", 1), ("PairwiseDistance", 2), ("PixelShuffle", 1, 2),
    ("PixelUnshuffle", 1, 2), ("TripletMarginLoss", 3), ("Unflatten", 1, 1, (2, 2)),
    ("Unfold", 1, 2), ("Upsample", 1, 7), ("UpsamplingBilinear2d", 1, 7),
    ("UpsamplingNearest2d", 1, 7), ("RReLU", 1), ("TripletMarginWithDistanceLoss", 3),
]:  # fmt: skip
    images = [image().detach().roll(n, 1).requires_grad_() for n in range(count)]
    OTHER_CALLS[f"nn.{name}"] = [through_layer(f"nn.{name}", *args), *images]
OTHER_CALLS["nn.Dropout1d"] = [through_layer("nn.Dropout1d"), image(1)]
for name in PUBLIC:
    if name.startswith("nn.init.") and name.endswith("_"):
        OTHER_CALLS.setdefault(name, [image()])


@functools.cache
def sampled():
    """For each name, a function that gives its calls: (function, args, kwargs)."""
    # These take seconds to import.
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.testing._internal.common_modules import module_db

    settings.load_profile("seeded")  # which they replace
    sources = collections.defaultdict(list)
    for op in op_db:
        for name in names_of(op):
            sources[name] += [functools.partial(op_calls, name, op, dtype) for dtype in DTYPES]
    for info in module_db:
        name = f"nn.{info.module_cls.__name__}"
        sources[name].append(functools.partial(layer_calls, name, info))
    return sources


def calls_of(name):
    if name not in OTHER_CALLS:
        torch.manual_seed(0)
        return (call for source in sampled()[name] for call in source())
    first, *rest = OTHER_CALLS[name]
    return [(first, rest, {}) if callable(first) else (function_for(name), [first, *rest], {})]


def sweep_calls(name, lay_out, calls, count):
    swept = list(itertools.islice(filter(lambda call: sweep(name, lay_out, *call), calls), count))
    assert swept, f"no call of {name} ran. Add one to OTHER_CALLS."


NAMES = sorted(name for name in PUBLIC if last_part(name) not in LEFT_OUT)
pytestmark = pytest.mark.filterwarnings("ignore")  # the samples include deprecated calls


@pytest.mark.parametrize("name", NAMES)
def test_the_first_call(name):
    sweep_calls(name, as_opaque, calls_of(name), 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_many_calls(name):
    calls = list(calls_of(name))
    random.Random(0).shuffle(calls)
    sweep_calls(name, as_opaque, calls, 10)
    if last_part(name) not in NEED_DENSE:
        sweep_calls(name, as_sparse, calls, 6)
