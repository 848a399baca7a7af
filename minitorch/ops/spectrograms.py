"""The short-time Fourier transform, and its inverse."""

from minitorch.core import dtypes, gate, keys
from minitorch.core.tensor import Tensor
from minitorch.core.windows import padding_runs, whole
from minitorch.ops import arguments
from minitorch.ops.creation import ones
from minitorch.ops.declaration import declare
from minitorch.ops.generated import functions as table
from minitorch.planning import autocast

__all__ = ["istft", "stft"]

_PAD_MODES = ("constant", "reflect", "replicate", "circular")
# Where the squared windows add up to less, the frames do not tell what the signal was.
_LEAST_COVER = 1e-11


def _padded(signal: Tensor, before: int, after: int, mode: str = "constant") -> Tensor:
    if not before and not after:
        return signal
    *leading, length = signal._shape
    runs = (*map(whole, leading), padding_runs(mode, length, before, after))
    return table._rearrange(signal, runs, 0)


def _framing(
    op: str, like: Tensor, n_fft: int, hop: int | None, width: int | None, window: Tensor | None
) -> tuple[int, int, Tensor]:
    """The hop, the window's width, and the window in the middle of `n_fft` points."""
    n_fft = arguments.integer(op, "n_fft", n_fft)
    hop = n_fft // 4 if hop is None else arguments.integer(op, "hop_length", hop)
    width = n_fft if width is None else arguments.integer(op, "win_length", width)
    if hop < 1 or not 0 < width <= n_fft:
        raise RuntimeError(
            f"{op} needs hop_length > 0 and 0 < win_length <= n_fft, but got {n_fft=}, "
            f"hop_length={hop} and win_length={width}"
        )
    if window is None:
        window = ones(width, dtype=like.dtype.to_real(), device=like.device)
    elif arguments.tensor(op, "window", window)._shape != (width,):
        raise RuntimeError(
            f"{op}: the window must be a vector of win_length={width} points, but has shape "
            f"{list(window._shape)}"
        )
    before = (n_fft - width) // 2
    return hop, width, _padded(window, before, n_fft - width - before)


@declare("function, method")
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """The spectrum of each windowed frame: (batch, time) gives (batch, frequencies, frames).

    A frame has `n_fft` points, and one starts every `hop_length`, by default a quarter of that.
    With `center` the signal is padded, so that frame t lies around point t * hop_length. Real
    frames give n_fft // 2 + 1 frequencies unless `onesided` is False. The batch is optional.
    """
    signal, window = autocast.float32(arguments.tensor("stft", "input", input), window)
    if signal.ndim not in (1, 2) or not signal.dtype.is_inexact or signal._key & keys.HALF:
        raise RuntimeError(
            f"stft needs a 1-D or 2-D tensor of 32-bit or 64-bit floats, but got {signal.dtype} "
            f"{list(signal._shape)}"
        )
    hop, width, window = _framing("stft", signal, n_fft, hop_length, win_length, window)
    is_complex = signal.dtype.is_complex or window.dtype.is_complex
    if return_complex is None and not is_complex:
        raise RuntimeError("stft of a real signal needs the argument return_complex=True")
    if is_complex and onesided:
        raise RuntimeError("stft: the spectra of complex frames have two sides. Omit `onesided`.")
    if center and (align_to_window is not None or pad_mode not in _PAD_MODES):
        raise RuntimeError(
            f"stft: center=True takes a pad_mode of {_PAD_MODES} and no align_to_window, but got "
            f"{pad_mode=} and {align_to_window=}"
        )
    if center:
        signal = _padded(signal, n_fft // 2, n_fft // 2, pad_mode)
    if n_fft > signal._shape[-1]:
        raise RuntimeError(f"stft: {n_fft=} exceeds the signal's {signal._shape[-1]} points")
    if align_to_window:
        signal = _padded(signal, (n_fft - width) // 2, (n_fft - width + 1) // 2)
    frames = signal.unfold(-1, n_fft, hop) * window
    dims, power = (frames.ndim - 1,), 0.5 if normalized else 0
    if is_complex or onesided is False:
        spectra = table._fft(frames, dims, False, power).mT
    else:
        spectra = table._rfft(frames, dims, power).mT
    return table.view_as_real(spectra) if return_complex is False else spectra


def _overlapped(frames: Tensor, hop: int) -> Tensor:
    """The sum of the frames (..., count, points), each `hop` points after the last."""
    *leading, count, points = frames._shape
    length = points + hop * (count - 1)
    positions = table._arange(0, 1, length, dtypes.int64, frames.device).unfold(0, points, hop)
    total = frames.new_zeros(*leading, length)
    return table._index_put_(total, [*[None] * len(leading), positions], frames, True)


@declare("function, method")
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal whose `stft` is nearest: (batch, frequencies, frames) gives (batch, time).

    It takes the options that `stft` was given. `length` restores the signal's exact length.
    """
    shape = arguments.tensor("istft", "input", input)._shape
    if not input.dtype.is_complex or len(shape) not in (2, 3) or 0 in shape:
        raise RuntimeError(
            f"istft needs complex spectra as stft gives them, but got {input.dtype} {list(shape)}"
        )
    hop, width, window = _framing("istft", input, n_fft, hop_length, win_length, window)
    onesided = shape[-2] != n_fft if onesided is None else onesided
    if shape[-2] != (n_fft // 2 + 1 if onesided else n_fft) or hop > width:
        raise RuntimeError(
            f"istft: {shape[-2]} frequencies must suit {n_fft=} and {onesided=}, and "
            f"hop_length={hop} must be at most win_length={width}"
        )
    if onesided if return_complex else window.dtype.is_complex:
        raise RuntimeError(
            "istft: return_complex=True needs two-sided spectra, and a complex window needs it"
        )
    dims, power = (len(shape) - 1,), 0.5 if normalized else 1
    if return_complex:
        frames = table._fft(input.mT, dims, True, power)
    else:
        frames = table._irfft(input.mT[..., : n_fft // 2 + 1], dims, n_fft, power)
    signal = _overlapped(frames * window, hop)
    cover = _overlapped(window.square().expand(shape[-1], n_fft), hop)
    start, total = n_fft // 2 if center else 0, signal._shape[-1]
    end = total - start if length is None else start + arguments.size("istft", (length,))[0]
    signal, cover = signal[..., start:end], cover[start:end]
    if not cover.is_meta and (cover.abs() < _LEAST_COVER).any():
        raise RuntimeError(
            "istft: the window overlap add is zero at some points, so the signal is lost there. "
            "Use a shorter hop_length, center=True, or a window that does not end in zeros."
        )
    if end > total:
        gate.warn(f"istft: the frames end {end - total} points before `length`. Zeros follow.")
    return _padded(signal / cover, 0, max(end - total, 0))
