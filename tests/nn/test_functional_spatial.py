"""Pooling, padding, interpolation and patches, on plain and on blocked input."""

import numpy as np
import pytest
from oracle import check, check_raises, through_convolution

import minitorch
from minitorch.nn import functional as F

LINE, IMAGE, VOLUME = (2, 17, 11), (2, 19, 9, 8), (2, 3, 6, 7, 5)

CASES = [
    ("max_pool1d", LINE, (3,), {"stride": 2, "padding": 1, "ceil_mode": True}),
    ("max_pool2d", IMAGE, (2,), {}),
    ("max_pool2d", IMAGE, ([3, 2], [], [1, 0], 2), {"return_indices": True}),
    ("max_pool3d", VOLUME, (2, 3, 1), {"ceil_mode": True, "return_indices": True}),
    ("avg_pool1d", LINE, (4, 3, 2), {"ceil_mode": True}),
    ("avg_pool2d", IMAGE, (3, 2, 1), {"ceil_mode": True, "count_include_pad": False}),
    ("avg_pool3d", VOLUME, ((2, 3, 2),), {"divisor_override": 5}),
    ("lp_pool2d", IMAGE, (2, 3, 2), {"ceil_mode": True}),
    ("adaptive_avg_pool1d", LINE, (4,), {}),
    ("adaptive_avg_pool2d", IMAGE, (1,), {}),
    ("adaptive_avg_pool3d", VOLUME, ((4, None, 7),), {}),
    ("adaptive_max_pool1d", LINE, (1,), {}),
    ("adaptive_max_pool2d", IMAGE, ((4, 11),), {"return_indices": True}),
    ("adaptive_max_pool3d", VOLUME, ((3, None, 2),), {}),
    ("pad", LINE, ((4, 0),), {}),
    ("pad", IMAGE, ((1, -2),), {"value": 1.5}),
    ("pad", IMAGE, ((3, -1, -2, 8), "reflect"), {}),
    ("pad", IMAGE, ((3, -2, 1, 9), "circular"), {}),
    ("pad", VOLUME, ((9, 0, -1, 1, 2, 2), "replicate"), {}),
    ("interpolate", LINE, (25,), {"mode": "linear", "align_corners": True}),
    ("interpolate", IMAGE, (), {"scale_factor": 2}),
    ("interpolate", IMAGE, (), {"scale_factor": (0.7, 1.05), "mode": "nearest-exact"}),
    ("interpolate", IMAGE, (), {"scale_factor": 1.7, "mode": "bilinear"}),
    ("interpolate", IMAGE, (None, 1.7, "bilinear"), {"recompute_scale_factor": True}),
    ("interpolate", IMAGE, ((1, 13),), {"mode": "bicubic", "align_corners": True}),
    ("interpolate", IMAGE, ((4, 13),), {"mode": "bilinear", "antialias": True}),
    ("interpolate", IMAGE, ((2, 5),), {"mode": "bicubic", "antialias": True}),
    ("interpolate", IMAGE, ((4, 3),), {"mode": "area"}),
    ("interpolate", IMAGE, (None, (2.1, 1.1)), {}),
    ("interpolate", VOLUME, (8,), {"mode": "trilinear"}),
]
REARRANGING = [
    ("pad", IMAGE, ((0, 0, 1, 0, 4, 3),), {}),
    ("pad", IMAGE, ((0, 0, 1, 1, 4, -3),), {"value": -1}),
    ("unfold", IMAGE, ((3, 2),), {"dilation": (1, 2), "padding": 1, "stride": 2}),
    ("fold", (2, 12, 20), ((7, 8), 2), {"padding": 1, "stride": 2}),
    ("pixel_shuffle", (2, 18, 3, 4), (3,), {}),
    ("pixel_unshuffle", (2, 3, 4, 6), (2,), {}),
    ("channel_shuffle", (2, 6, 3, 4), (3,), {}),
]
every_case = pytest.mark.parametrize(("name", "shape", "args", "options"), CASES + REARRANGING)


def call(name, args, options, prepare=lambda t, x: x):
    return lambda t, x: getattr(t.nn.functional, name)(prepare(t, x), *args, **options)


@every_case
def test_plain_and_blocked(name, shape, args, options):
    check(call(name, args, options), shape)
    check(call(name, args, options, through_convolution), shape, twice=True)


@every_case
def test_float64(name, shape, args, options):
    check(call(name, args, options), shape, dtype="float64")


@pytest.mark.parametrize(
    ("name", "shape", "args", "options"),
    [case for case in CASES + REARRANGING if "pixel" not in case[0]],  # PyTorch's shapes are wrong
)
def test_empty_batch(name, shape, args, options):
    check(call(name, args, options), (0, *shape[1:]))


@every_case
def test_opaque(name, shape, args, options):
    x = minitorch.randn(shape)
    plain, opaque = (getattr(F, name)(y, *args, **options) for y in (x, x.to_opaque()))
    if isinstance(plain, tuple):
        plain, opaque = plain[0], opaque[0]
    assert opaque.is_opaque and opaque.to_dense().allclose(plain, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "shape", "args", "options"),
    [case for case in CASES + REARRANGING if case[0] not in ("interpolate", "channel_shuffle")],
)
def test_unbatched(name, shape, args, options):
    check(call(name, args, options), shape[1:])


@pytest.mark.parametrize(
    ("name", "shape", "args", "options"),
    [case for case in CASES if "return_indices" not in case[3]],
)
def test_blocked_stays_blocked(name, shape, args, options):
    x = through_convolution(minitorch, minitorch.randn(shape, requires_grad=True))
    seed = through_convolution(minitorch, getattr(F, name)(x, *args, **options).detach())
    with minitorch.profiler.trace() as events:
        y = getattr(F, name)(x, *args, **options)
        (grad,) = minitorch.autograd.grad(y * seed, x, seed)
    assert y.format == grad.format != "plain"
    assert [event for event in events if event.op == "reorder"] == []


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit(dtype):
    check(call("max_pool2d", (3, 2), {}), IMAGE, dtype=dtype)
    check(call("avg_pool2d", (2,), {}), IMAGE, dtype=dtype)
    check(call("pad", ((1, 2, 0, 1), "reflect"), {}), IMAGE, dtype=dtype)
    check(call("interpolate", (), {"scale_factor": 2, "mode": "bilinear"}), IMAGE, dtype=dtype)


def test_integers():
    check(call("max_pool2d", (2,), {}), IMAGE, dtype="int32")
    check(call("avg_pool2d", (2,), {}), IMAGE, dtype="int64")
    check(call("pad", ((1, 2),), {"value": 7}), IMAGE, dtype="uint8")
    check(call("interpolate", (5,), {}), IMAGE, dtype="uint8")


@pytest.mark.parametrize(
    "mode, antialias",
    [
        ("bilinear", False),
        ("bilinear", True),
        ("bicubic", False),
        ("bicubic", True),
        ("lanczos", True),
    ],
)
@pytest.mark.parametrize("size", [(7, 5), (40, 11), (23, 50)])
def test_bytes_are_resized_in_fixed_point(size, mode, antialias):
    image = np.random.default_rng(0).integers(0, 256, (2, 3, 23, 31), np.uint8)
    check(call("interpolate", (size,), {"mode": mode, "antialias": antialias}), image)


def test_lanczos():
    check(call("interpolate", ((4, 15),), {"mode": "lanczos", "antialias": True}), (2, 3, 9, 7))
    check_raises(call("interpolate", (4,), {"mode": "lanczos"}), (2, 3, 9, 7))


def test_nearest_picks_the_same_pixels_at_every_size():
    def resize(t, x):
        modes = ("nearest", "nearest-exact")
        return [
            t.nn.functional.interpolate(x, n, mode=mode) for n in range(1, 90) for mode in modes
        ]

    for size in (7, 14, 26, 60):
        check(resize, (1, 1, size), grad=False)


def test_antialiasing_leaves_an_axis_that_keeps_its_size():
    check(
        call("interpolate", (None, (1.05, 0.6), "bicubic"), {"antialias": True}), IMAGE, grad=False
    )


def test_channels_last_is_kept():
    def strides(t, x):
        x, functional = x.contiguous(memory_format=t.channels_last), t.nn.functional
        results = (
            functional.max_pool2d(x, 2),
            functional.pad(x, (1, 1)),
            functional.interpolate(x, 5),
        )
        return [y.stride() for y in results]

    check(strides, IMAGE, grad=False)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align_corners", [False, True])
def test_warping(mode, padding_mode, align_corners):
    def warp(t, x, theta):
        grid = t.nn.functional.affine_grid(theta, (2, 1, 4, 5, 1)[: x.ndim], align_corners)
        return grid, t.nn.functional.grid_sample(x, grid, mode, padding_mode, align_corners)

    check(warp, IMAGE, (2, 2, 3))
    check(warp, VOLUME, (2, 3, 4))


def test_unpooling():
    def there_and_back(t, x):
        values, indices = t.nn.functional.max_pool2d(x, 2, return_indices=True)
        return t.nn.functional.max_unpool2d(values, indices, 2, output_size=x.shape)

    check(there_and_back, IMAGE)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_convolution_passes(rank):
    x, w, grad = (2, 4, *[7] * rank), (6, 2, *[3] * rank), (2, 6, *[4] * rank)
    options = {"stride": 2, "padding": 1, "groups": 2}
    check(lambda t, w, g: getattr(t.nn.grad, f"conv{rank}d_input")(x, w, g, **options), w, grad)
    check(lambda t, x, g: getattr(t.nn.grad, f"conv{rank}d_weight")(x, w, g, **options), x, grad)


@pytest.mark.parametrize(
    ("name", "shape", "args", "options"),
    [
        ("max_pool2d", IMAGE, (10,), {}),
        ("max_pool2d", IMAGE, (2, 2, 2), {}),
        ("max_pool2d", IMAGE, (2, 0), {}),
        ("max_pool2d", IMAGE, ((2, 2, 2),), {}),
        ("max_pool2d", IMAGE, (2.0,), {}),
        ("max_pool2d", VOLUME, (2,), {}),
        ("max_pool2d", (2, 3, 0, 4), (2,), {}),
        ("avg_pool2d", IMAGE, (2,), {"divisor_override": 0}),
        ("adaptive_avg_pool2d", IMAGE, (-1,), {}),
        ("pad", IMAGE, ((1, 2, 3),), {}),
        ("pad", IMAGE, ((-5, -5),), {}),
        ("pad", IMAGE, ((-9, 3),), {}),
        ("pad", IMAGE, ((8, 0, 0, 0), "reflect"), {}),
        ("pad", IMAGE, ((9, 0, 0, 0), "circular"), {}),
        ("pad", IMAGE, ((1, 1), "reflect"), {}),
        ("pad", IMAGE, ((1, 1, 1, 1), "mirror"), {}),
        ("pad", IMAGE, ((1, 1, 1, 1), "replicate", 1.0), {}),
        ("interpolate", IMAGE, (), {}),
        ("interpolate", IMAGE, (4, 2.0), {}),
        ("interpolate", IMAGE, ((4,),), {}),
        ("interpolate", IMAGE, (4.5,), {}),
        ("interpolate", IMAGE, (0,), {}),
        ("interpolate", IMAGE, (4,), {"align_corners": False}),
        ("interpolate", IMAGE, (4,), {"antialias": True}),
        ("interpolate", LINE, (4,), {"mode": "bilinear"}),
        ("unfold", IMAGE, (10,), {}),
        ("fold", (2, 12, 21), (5, 2), {}),
        ("pixel_shuffle", IMAGE, (2,), {}),
        ("pixel_unshuffle", IMAGE, (2,), {}),
    ],
)
def test_errors(name, shape, args, options):
    check_raises(call(name, args, options), shape)


def test_max_pooling_passes_nan_on():
    x = np.array([[[1, np.nan, 3, -np.inf, -np.inf, -np.inf, 2]]], np.float32)
    check(call("max_pool1d", (2,), {"return_indices": True}), x)
    check(call("adaptive_max_pool1d", (4,), {"return_indices": True}), x)
