"""A call for each entry of complex.yaml and fourier.yaml, from real numbers to real ones."""


def turned(t, x):
    """Off both axes, and so off every branch cut."""
    return t.complex(x.cos() + 2, x.sin() + 2) / 4


SAMPLES = {
    "view_as_real view_as_complex _conj": lambda t, x: (turned(t, x).conj() * x).imag,
    "_modulus _arc _complex_power": lambda t, x: (turned(t, x).asin() ** x.sigmoid()).abs(),
    "_fft": lambda t, x: t.fft.ifft2(turned(t, x)).real,
    "_rfft _irfft": lambda t, x: t.fft.irfft(t.fft.rfft2(x, norm="ortho") * 1j, 5, norm="ortho"),
}
