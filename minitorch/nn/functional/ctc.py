"""Connectionist temporal classification."""

import math
from collections.abc import Sequence

from minitorch import ops
from minitorch.core import dtypes
from minitorch.core.tensor import Tensor
from minitorch.nn.functional.common import reduced, rounds_once
from minitorch.nn.functional.padding import pad
from minitorch.ops.declaration import declare
from minitorch.planning import autocast

__all__ = ["ctc_loss"]

Lengths = Tensor | Sequence[int]

IMPOSSIBLE = -1e30  # a log-probability of -inf would make gradients NaN


def _counts(lengths: Lengths) -> Tensor:
    """Strided, and so are the tensors made from them, which are written through views."""
    return ops.as_tensor(lengths, dtypes.int64, "cpu").to_dense().flatten()


def _states(targets: Tensor, lengths: Tensor, blank: int) -> Tensor:
    """Each target with a blank around every label, padded with more blanks."""
    is_label = ops.arange(int(lengths.max()), device="cpu") < lengths.unsqueeze(1)
    states = lengths.new_full((len(lengths), 2 * is_label.size(1) + 1), blank)
    if targets.is_meta:
        return states.to(targets.device)
    targets = targets.cpu().to_dense()
    labels = targets if targets.ndim == 1 else targets[:, : is_label.size(1)][is_label]
    states[:, 1::2][is_label] = labels.long()
    return states


def _log_likelihoods(log_probs: Tensor, states: Tensor, steps: Tensor, lengths: Tensor) -> Tensor:
    """Sums over all paths, each of which stays, advances one state, or skips a blank."""
    count = states.size(1)
    cannot_skip = states == pad(states, (2, 0), value=-1)[:, :count]
    emissions = log_probs.gather(2, states.expand(len(log_probs), -1, -1)).clamp_min(IMPOSSIBLE)
    paths = pad(log_probs.new_zeros(len(states), 1), (0, count - 1), value=IMPOSSIBLE)
    for step, emitted in enumerate(emissions):
        earlier = pad(paths, (2, 0), value=IMPOSSIBLE)
        skipping = earlier[:, :-2].masked_fill(cannot_skip, IMPOSSIBLE)
        arriving = paths.logaddexp(earlier[:, 1:-1]).logaddexp(skipping)
        paths = ops.where((steps > step).unsqueeze(1), arriving + emitted, paths)
    last_two = 2 * lengths.unsqueeze(1) + ops.arange(2, device=lengths.device)
    return pad(paths, (1, 0), value=IMPOSSIBLE).gather(1, last_two).logsumexp(1)


@declare("function")
@rounds_once
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """-log of the probability that `log_probs` (T, N, C) spells each target, however aligned.

    `targets` is padded (N, S) or concatenated. "mean" first divides by the target lengths.
    """
    (scores,) = autocast.float32(log_probs.unsqueeze(1) if log_probs.ndim == 2 else log_probs)
    steps, lengths = _counts(input_lengths), _counts(target_lengths)
    longest = lengths.sum() if targets.ndim == 1 else lengths.max()
    if (
        scores.ndim != 3
        or not len(steps) == len(lengths) == scores.size(1)
        or not 0 <= steps.min() <= steps.max() <= len(scores)
        or not 0 <= lengths.min() <= longest <= targets.size(-1)
        or not 0 <= blank < scores.size(2)
    ):
        raise RuntimeError(
            f"ctc_loss: input_lengths {steps.tolist()}, target_lengths {lengths.tolist()} and "
            f"blank {blank} do not fit log_probs {log_probs._shape} and targets {targets._shape}"
        )
    states = _states(targets, lengths, blank).to(scores.device)
    longest_input, steps, lengths = int(steps.max()), steps.to(states), lengths.to(states)
    losses = -_log_likelihoods(scores[:longest_input], states, steps, lengths)
    # This adds zero, but gives PyTorch's gradient: that for the input of a log_softmax.
    is_read = ops.arange(len(scores), device=steps.device).unsqueeze(1) < steps
    chances = scores.masked_fill(~is_read.unsqueeze(2), IMPOSSIBLE).exp()
    losses = losses + (chances - chances.detach()).nansum((0, 2))
    losses = losses.masked_fill(losses > -IMPOSSIBLE / 2, 0 if zero_infinity else math.inf)
    if reduction == "mean":
        losses = losses / lengths.clamp_min(1)
    return reduced(losses.reshape(log_probs._shape[1:-1]), reduction)
