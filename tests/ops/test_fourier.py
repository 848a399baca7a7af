"""Fourier transforms, spectrograms and their windows."""

import subprocess
import sys

import pytest
from native_arrays import threads
from oracle import check, check_raises

import minitorch as mt

KINDS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]


def dtypes_for(kind):
    return ["float64"] if kind in ("rfft", "ihfft") else ["float64", "complex128"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options", [{}, {"n": 9, "norm": "ortho"}, {"n": 2, "dim": 0, "norm": "forward"}]
)
def test_one_dimension(kind, options):
    for dtype in dtypes_for(kind):
        check(lambda t, x: getattr(t.fft, kind)(x, **options), (3, 6), dtype=dtype, twice=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("2", {}),
        ("n", {"norm": "ortho"}),
        ("n", {"s": (3, 8)}),
        ("2", {"s": (-1, 5), "dim": (2, 0)}),
    ],
)
def test_more_dimensions(kind, suffix, options):
    def transform(t, x):
        return getattr(t.fft, kind + suffix)(x, **options)

    check(transform, (3, 4, 5), dtype=dtypes_for(kind)[-1], twice=True)
    meta = transform(mt, mt.empty(3, 4, 5, device="meta"))
    real = transform(mt, mt.ones(3, 4, 5))
    assert (meta.shape, meta.dtype) == (real.shape, real.dtype)


def test_frequencies_and_shifts():
    check(lambda t: [f(n, 0.1) for f in (t.fft.fftfreq, t.fft.rfftfreq) for n in (1, 4, 5)])
    check(lambda t, x: (t.fft.fftshift(x), t.fft.ifftshift(x), t.fft.fftshift(x, 1)), (4, 5))


def test_integers_and_an_empty_batch():
    check(lambda t: t.fft.fft(t.arange(5)))
    assert mt.fft.irfft(mt.fft.rfft(mt.ones(0, 6))).shape == (0, 6)


def test_a_spectral_layer_leaves_its_input_blocked():
    def layer(t, x, w, spectrum):
        h = t.conv2d(x, w)
        waves = t.fft.rfft2(h)
        mixed = t.zeros_like(waves)
        mixed[..., :2, :2] = t.einsum(
            "bixy,ioxy->boxy", waves[..., :2, :2], t.view_as_complex(spectrum)
        )
        assert t is not mt or h.format == "nChw16c"
        return t.fft.irfft2(mixed, s=(40, 41)) + h

    check(layer, (4, 6, 40, 41), (6, 6, 1, 1), (6, 6, 2, 2, 2))


@pytest.mark.parametrize(
    "call",
    [
        lambda t, x: t.fft.fft(x, n=0),
        lambda t, x: t.fft.fft(x, dim=2),
        lambda t, x: t.fft.fft(x, norm="both"),
        lambda t, x: t.fft.fft(x.bfloat16()),
        lambda t, x: t.fft.rfft(x * 1j),
        lambda t, x: t.fft.irfft(x[:, :1]),
        lambda t, x: t.fft.fftn(x, dim=(0, 0)),
        lambda t, x: t.fft.fftn(x, s=(2, 2), dim=(0,)),
        lambda t, x: t.stft(x, 4),
        lambda t, x: t.stft(x, 4, window=t.ones(3), return_complex=True),
        lambda t, x: t.stft(x, 40, return_complex=True),
        lambda t, x: t.istft(x, 4),
        lambda t, x: t.istft(x * 1j, 4, window=t.hann_window(4), center=False),
        lambda t, x: t.hann_window(-1),
        lambda t, x: t.signal.windows.gaussian(4, std=0),
    ],
)
def test_bad_input(call):
    check_raises(call, (3, 8))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hop_length": 3, "normalized": True, "pad_mode": "constant"},
        {"onesided": False, "center": False},
        {"center": False, "align_to_window": True},
        {"return_complex": False},
    ],
)
def test_stft(options):
    def spectra(t, x, window):
        return x.stft(8, win_length=6, window=window, **{"return_complex": True} | options)

    check(spectra, (2, 21), (6,), dtype="float64", twice=True)


@pytest.mark.parametrize(
    ("frequencies", "options"),
    [(5, {}), (5, {"length": 9, "normalized": True}), (8, {}), (8, {"return_complex": True})],
)
def test_istft(frequencies, options):
    def signal(t, spectra, window):
        return t.istft(spectra, 8, 3, 7, window.real.exp(), **options)

    check(signal, (2, frequencies, 5), (7,), dtype="complex128", twice=True)


def test_istft_undoes_stft():
    x, window = mt.randn(1000, generator=mt.Generator().manual_seed(0)), mt.hann_window(64)
    spectra = mt.stft(x, 64, window=window, return_complex=True)
    mt.testing.assert_close(mt.istft(spectra, 64, window=window, length=1000), x)


@pytest.mark.parametrize("name", ["hann", "hamming", "blackman", "bartlett", "kaiser"])
def test_windows(name):
    sizes = [(n, periodic) for n in (0, 1, 2, 7, 8) for periodic in (True, False)]
    check(lambda t: [getattr(t, f"{name}_window")(*size, dtype=t.float64) for size in sizes])


@pytest.mark.parametrize("name", mt.signal.windows.__all__)
def test_signal_windows(name):
    options = {"a": [0.5, 0.3, 0.1]} if name == "general_cosine" else {}
    sizes = [(n, sym) for n in (0, 1, 2, 7, 8) for sym in (True, False)]
    check(lambda t: [getattr(t.signal.windows, name)(n, sym=sym, **options) for n, sym in sizes])


def test_scipy_is_imported_by_the_first_transform():
    program = "import sys, minitorch.fft; sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("kind", ["fft", "rfft", "irfft"])
@pytest.mark.parametrize(("shape", "dims"), [((2, 7, 90, 91), (2, 3)), ((400, 1, 5, 66), (0,))])
def test_threads_share_a_large_batch(kind, shape, dims):
    with threads(3):
        check(lambda t, x: getattr(t.fft, f"{kind}n")(x, dim=dims), shape, dtype="float64")
