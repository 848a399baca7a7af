"""The optimizers' equations, for any dtype and layout."""

import math
from collections.abc import Iterator, Sequence

from minitorch.core.tensor import Tensor

Tensors = Sequence[Tensor]


def _descents(
    params: Tensors, gradients: Tensors, weight_decay: float, maximize: bool
) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Each parameter, with the gradient that it should descend."""
    for i, (p, g) in enumerate(zip(params, gradients, strict=True)):
        g = -g if maximize else g
        yield i, p, g.add(p, alpha=weight_decay) if weight_decay else g


def _decay(params: Tensors, lr: float, weight_decay: float, decoupled: bool) -> float:
    """The weight decay that joins the gradient. If it is decoupled, it shrinks `params` instead."""
    if decoupled and weight_decay:
        for p in params:
            p.mul_(1 - lr * weight_decay)
    return 0 if decoupled else weight_decay


def sgd(
    params: Tensors,
    gradients: Tensors,
    momentum_buffers: Tensors | None,
    first: bool,
    lr: float,
    weight_decay: float,
    maximize: bool,
    momentum: float,
    dampening: float,
    nesterov: bool,
) -> None:
    """v = momentum * v + (1 - dampening) * g;  p -= lr * v"""
    for i, p, g in _descents(params, gradients, weight_decay, maximize):
        if momentum_buffers is not None:
            v = momentum_buffers[i]
            v = v.copy_(g) if first else v.mul_(momentum).add_(g, alpha=1 - dampening)
            g = g.add(v, alpha=momentum) if nesterov else v
        p.add_(g, alpha=-lr)


def adam(
    params: Tensors,
    gradients: Tensors,
    steps: Tensors,
    exp_avgs: Tensors,
    exp_avg_sqs: Tensors,
    max_exp_avg_sqs: Tensors | None,
    lr: float,
    weight_decay: float,
    maximize: bool,
    beta1: float,
    beta2: float,
    eps: float,
    decoupled: bool,
) -> None:
    """p -= lr * m / (sqrt(v) + eps), for the unbiased running means m of g and v of g^2."""
    weight_decay = _decay(params, lr, weight_decay, decoupled)
    for i, p, g in _descents(params, gradients, weight_decay, maximize):
        step = steps[i].add_(1).item()
        m = exp_avgs[i].lerp_(g, 1 - beta1)
        v = exp_avg_sqs[i].mul_(beta2).addcmul_(g, g, value=1 - beta2)
        if max_exp_avg_sqs is not None:
            v = max_exp_avg_sqs[i].clamp_min_(v)
        p.addcdiv_(m, v.sqrt() / math.sqrt(1 - beta2**step) + eps, value=-lr / (1 - beta1**step))


def adadelta(
    params: Tensors,
    gradients: Tensors,
    steps: Tensors,
    square_avgs: Tensors,
    acc_deltas: Tensors,
    lr: float,
    weight_decay: float,
    maximize: bool,
    rho: float,
    eps: float,
) -> None:
    """p -= lr * d, where d = g * sqrt(mean of d^2 + eps) / sqrt(mean of g^2 + eps)."""
    for i, p, g in _descents(params, gradients, weight_decay, maximize):
        steps[i].add_(1)
        v = square_avgs[i].mul_(rho).addcmul_(g, g, value=1 - rho)
        d = (acc_deltas[i] + eps).sqrt() / (v + eps).sqrt() * g
        acc_deltas[i].mul_(rho).addcmul_(d, d, value=1 - rho)
        p.add_(d, alpha=-lr)


def adagrad(
    params: Tensors,
    gradients: Tensors,
    steps: Tensors,
    sums: Tensors,
    lr: float,
    weight_decay: float,
    maximize: bool,
    lr_decay: float,
    eps: float,
) -> None:
    """sum += g^2;  p -= lr * g / (sqrt(sum) + eps)"""
    for i, p, g in _descents(params, gradients, weight_decay, maximize):
        rate = lr / (1 + (steps[i].add_(1).item() - 1) * lr_decay)
        p.addcdiv_(g, sums[i].addcmul_(g, g).sqrt() + eps, value=-rate)


def rmsprop(
    params: Tensors,
    gradients: Tensors,
    steps: Tensors,
    square_avgs: Tensors,
    grad_avgs: Tensors | None,
    momentum_buffers: Tensors | None,
    lr: float,
    weight_decay: float,
    maximize: bool,
    alpha: float,
    eps: float,
    momentum: float,
) -> None:
    """p -= lr * g / (sqrt(v) + eps), for the running mean v of g^2, or else its variance."""
    for i, p, g in _descents(params, gradients, weight_decay, maximize):
        steps[i].add_(1)
        v = square_avgs[i].mul_(alpha).addcmul_(g, g, value=1 - alpha)
        if grad_avgs is not None:
            v = v - grad_avgs[i].lerp_(g, 1 - alpha).square()
        change = g / (v.sqrt() + eps)
        if momentum_buffers is not None:
            change = momentum_buffers[i].mul_(momentum).add_(change)
        p.add_(change, alpha=-lr)


def adamax(
    params: Tensors,
    gradients: Tensors,
    steps: Tensors,
    exp_avgs: Tensors,
    exp_infs: Tensors,
    lr: float,
    weight_decay: float,
    maximize: bool,
    beta1: float,
    beta2: float,
    eps: float,
) -> None:
    """p -= lr * m / u, for the unbiased running mean m of g and a fading maximum u of |g|."""
    for i, p, g in _descents(params, gradients, weight_decay, maximize):
        step = steps[i].add_(1).item()
        m = exp_avgs[i].lerp_(g, 1 - beta1)
        u = exp_infs[i].mul_(beta2).clamp_min_(g.abs() + eps)
        p.addcdiv_(m, u, value=-lr / (1 - beta1**step))


def nadam(
    params: Tensors,
    gradients: Tensors,
    steps: Tensors,
    mu_products: Tensors,
    exp_avgs: Tensors,
    exp_avg_sqs: Tensors,
    lr: float,
    weight_decay: float,
    maximize: bool,
    beta1: float,
    beta2: float,
    eps: float,
    decoupled: bool,
    momentum_decay: float,
) -> None:
    """Adam, but m looks one step ahead, with a momentum mu that grows towards beta1."""
    weight_decay = _decay(params, lr, weight_decay, decoupled)
    for i, p, g in _descents(params, gradients, weight_decay, maximize):
        t = steps[i].add_(1).item()
        mu, next_mu = (beta1 * (1 - 0.96 ** (n * momentum_decay) / 2) for n in (t, t + 1))
        product = mu_products[i].mul_(mu).item()
        m = exp_avgs[i].lerp_(g, 1 - beta1)
        v = exp_avg_sqs[i].mul_(beta2).addcmul_(g, g, value=1 - beta2)
        spread = (v / (1 - beta2**t)).sqrt() + eps
        p.addcdiv_(g, spread, value=-lr * (1 - mu) / (1 - product))
        p.addcdiv_(m, spread, value=-lr * next_mu / (1 - product * next_mu))


def radam(
    params: Tensors,
    gradients: Tensors,
    steps: Tensors,
    exp_avgs: Tensors,
    exp_avg_sqs: Tensors,
    lr: float,
    weight_decay: float,
    maximize: bool,
    beta1: float,
    beta2: float,
    eps: float,
    decoupled: bool,
) -> None:
    """Adam, damped while v rests on few samples; at first, plain momentum."""
    most = 2 / (1 - beta2) - 1  # the number of samples that v comes to stand for
    weight_decay = _decay(params, lr, weight_decay, decoupled)
    for i, p, g in _descents(params, gradients, weight_decay, maximize):
        t = steps[i].add_(1).item()
        m = exp_avgs[i].lerp_(g, 1 - beta1)
        v = exp_avg_sqs[i].mul_(beta2).addcmul_(g, g, value=1 - beta2)
        rate, n = lr / (1 - beta1**t), most - 2 * t * beta2**t / (1 - beta2**t)
        if n > 5:
            trust = (n - 4) * (n - 2) * most / ((most - 4) * (most - 2) * n)
            p.addcdiv_(m, v.sqrt() + eps, value=-rate * math.sqrt(trust * (1 - beta2**t)))
        else:
            p.add_(m, alpha=-rate)
