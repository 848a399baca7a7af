"""A call for each entry of the table that is no formula. `t` is the library."""

import numpy as np

IMAGE = (2, 5, 4, 6)
ROWS = np.array([1, 0, 1])


def f(t):
    return t.nn.functional


def spots(t, x):
    """Positions along dimension 1, of which some repeat and some are missing."""
    return t.arange(x.numel()).reshape(x.shape) % 7 % 4


def assigned(t, x):
    y = x.clone()
    y[:, t.tensor([4, 0])] = x[:, :2] * 2
    return y


def weights(t, x, *shape):
    return t.arange(np.prod(shape), dtype=x.dtype).cos().reshape(shape) * x.mean()


def variates(t):
    sizes = t.arange(6.0) * 9 + 1
    return (t.poisson(sizes) + t.binomial(sizes, t.rand(6)) + t._standard_gamma(sizes).round()) / 99


def recurrent(t, x):
    layer = t.nn.LSTM(6, 3).to(x.dtype)
    return layer(x.flatten(0, 1))


SAMPLES = {
    "erfinv ndtri": lambda t, x: ((x.tanh() * 0.9).erfinv(), t.special.ndtri(x.sigmoid())),
    "asinh acosh": lambda t, x: x.asinh() + (x.cos() + 2.5).acosh(),
    "_nextafter _exponent": lambda t, x: (x.nextafter(x[0].cos()), *(x.cos() / 4 + 3).frexp()),
    "_gcd": lambda t, x: x * spots(t, x).lcm(t.arange(x.shape[-1])),
    "lgamma digamma _polygamma": lambda t, x: (x.cos() + 2).lgamma() + (x.cos() + 2).polygamma(2),
    "_zeta _gammainc _gammaincc": lambda t, x: [
        function(t.full((6,), 2.5), x.cos() + 2)
        for function in (t.special.zeta, t.igamma, t.igammac)
    ],
    "erfcx log_ndtr entr": lambda t, x: (
        t.special.erfcx(x.cos()) + t.special.log_ndtr(x) + t.special.entr(x.exp())
    ),
    "i0 i1 i0e i1e": lambda t, x: x.cos().i0() + t.special.i1e(x),
    "_empty zero_ fill_.Scalar": lambda t, x: x + t.zeros(6) + t.full((6,), 2),
    "_empty_like": lambda t, x: x * t.ones_like(x),
    "_arange": lambda t, x: x * t.arange(2, 14, 2) * t.arange(4).view(t.uint8).sum(),
    "clone": lambda t, x: x.clone(),
    "_to_copy": lambda t, x: x.to(memory_format=t.channels_last),
    "copy_": lambda t, x: (x * 2).copy_(x[0]),
    "fill_.Tensor": lambda t, x: (x * 2).fill_(x.sum()),
    "_cat": lambda t, x: (t.cat([x, x * 2], 1), t.cat([x, x], 3)),
    "_stack": lambda t, x: (t.stack([x, x * 2], 1), t.stack([x, x], -1)),
    "_rearrange": lambda t, x: (x.roll((1, -2), (1, 3)), f(t).pad(x, (1, -1, 0, 0, 2, 0), value=2)),
    "_triangle": lambda t, x: (x.tril(), x.triu(1)),
    "flip": lambda t, x: x.flip(1, -1),
    "_view": lambda t, x: x.view(10, -1),
    "reshape transpose": lambda t, x: x.transpose(1, 3).reshape(8, -1),
    "permute": lambda t, x: x.permute(2, 0, -1, 1),
    "_alias": lambda t, x: x.as_subclass(t.Tensor),
    "expand unsqueeze": lambda t, x: x.unsqueeze(1).expand(3, -1, 2, -1, -1, -1),
    "squeeze _slice": lambda t, x: x[:1, 1::2, -1:].squeeze(),
    "select": lambda t, x: x.select(1, -2) * x.select(1, 0),
    "diagonal": lambda t, x: x.diagonal(1, 1, 3),
    "unfold": lambda t, x: x.unfold(1, 3, 2),
    "_as_strided": lambda t, x: x[1].as_strided((3, 4), (2, 1), 125),
    "_index": lambda t, x: x[:, t.from_numpy(ROWS), :, t.from_numpy(ROWS)],
    "_index_put_": assigned,
    "_gather": lambda t, x: x.gather(1, spots(t, x)),
    "_scatter_": lambda t, x: (x.scatter_add(1, spots(t, x), x * 2), x.scatter(1, spots(t, x), 3)),
    "_scatter_reduce": lambda t, x: [
        x.scatter_reduce(1, spots(t, x), x.cos(), reduce, include_self=include_self)
        for reduce, include_self in [("prod", False), ("amax", True), ("amin", False)]
    ],
    "_bag_sums _require_within": lambda t, x: f(t).embedding_bag(
        t.from_numpy(ROWS).flatten()[:3],
        x.flatten(1),
        t.tensor([0, 1, 1]),
        mode="sum",
        per_sample_weights=x[0, 0, 0, :3],
    ),
    "_bag_winners": lambda t, x: f(t).embedding_bag(
        t.from_numpy(ROWS).flatten(), x.flatten(1), t.tensor([0, 1, 1]), mode="max"
    ),
    "_nonzero": lambda t, x: x[x > 0],
    "_argsort": lambda t, x: x.sort(1).values,
    "_unique": lambda t, x: x * t.tensor([3, 1, 3, 0, 1, 3]).unique(return_inverse=True, dim=0)[1],
    "_searchsorted": lambda t, x: x * t.bucketize(t.arange(6), t.tensor([1, 4])),
    "sum": lambda t, x: (x.sum(), x.sum((2, 3)), x.sum(0), x.sum((0, 2, 3), keepdim=True)),
    "mean": lambda t, x: (x.mean(), x.mean((2, 3), keepdim=True), x.mean(1)),
    "_variance _variance_backward": lambda t, x: (
        x.var((0, 2)),
        x.std(3, keepdim=True),
        x.std(correction=0),
    ),
    "_norm _norm_backward": lambda t, x: (x.norm(), x.norm(dim=(1, 3), keepdim=True)),
    "prod": lambda t, x: (x.prod(1), x.relu().prod(3, keepdim=True)),
    "amax amin _extreme_backward": lambda t, x: (x.amax((1, 2)), x.amin(0)),
    "argmax argmin": lambda t, x: (x.argmax(1), x.argmin()),
    "max min": lambda t, x: (x.max(), x.min()),
    "max.dim min.dim": lambda t, x: (x.max(1), x.min(-1, keepdim=True)),
    "max.other min.other": lambda t, x: (t.max(x, x.cos()), t.min(x, x.cos())),
    "all any": lambda t, x: ((x > -1).all(1), (x > 2).any()),
    "cumsum cumprod _trailing_sums": lambda t, x: (x.cumsum(1), x.cumprod(2), x.relu().cumprod(3)),
    "logcumsumexp": lambda t, x: (x.logcumsumexp(1), x.logcumsumexp(3)),
    "_leaders": lambda t, x: (x.cummax(1), x.cummin(3)),
    "_logsumexp _logsumexp_backward": lambda t, x: (x.logsumexp((0, 2)), x.logsumexp(3, True)),
    "_distance _distance_backward": lambda t, x: [t.cdist(x, x[0].cos(), p) for p in (1, 2, 3)],
    "_softmax _log_softmax _softmax_backward": lambda t, x: (
        x.softmax(-1),
        x.log_softmax(-1),
        x.softmax(1),
    ),
    "_cross_entropy _cross_entropy_backward": lambda t, x: f(t).cross_entropy(
        x.flatten(1), t.tensor([7, 0])
    ),
    "_mm": lambda t, x: (x @ x.mT, x @ x[0, 0].T),
    "_linear _outer_sum": lambda t, x: f(t).linear(x, x[0, 0], x[1, 0, :, 0]),
    "_bilinear _triple_outer_sum": lambda t, x: f(t).bilinear(
        x[0, 0], x[1, 1], x[0, 2, :, :, None] * x[1, 3, :, None]
    ),
    "_convolution _convolution_backward": lambda t, x: f(t).conv2d(x, weights(t, x, 3, 5, 2, 3)),
    "_convolution_transpose _convolution_weight": lambda t, x: f(t).conv_transpose2d(
        x, weights(t, x, 5, 3, 2, 3), x[0, :3, 0, 0], stride=2
    ),
    "_max_pool _max_pool_backward _pooled_pixels": lambda t, x: f(t).max_pool2d(
        x, 3, 2, 1, return_indices=True
    ),
    "_avg_pool _avg_pool_backward": lambda t, x: (
        f(t).avg_pool2d(x, 3, 2, 1),
        f(t).adaptive_avg_pool2d(x, 3),
    ),
    "_resample _resample_backward": lambda t, x: f(t).interpolate(x, (5, 9), mode="bilinear"),
    "_batch_norm _batch_norm_backward": lambda t, x: f(t).batch_norm(
        x, None, None, x[0, :, 0, 0], x[1, :, 0, 0], training=True
    ),
    "_group_norm _group_norm_backward": lambda t, x: f(t).group_norm(
        x, 5, x[0, :, 0, 0], x[1, :, 0, 0]
    ),
    "_layer_norm _layer_norm_backward": lambda t, x: f(t).layer_norm(x, (4, 6), x[0, 0], x[1, 1]),
    "_attention _attention_backward": lambda t, x: f(t).scaled_dot_product_attention(
        x, x, x, is_causal=True
    ),
    "_recurrent _recurrent_backward": recurrent,
    "_embedding": lambda t, x: f(t).embedding(t.from_numpy(ROWS), x.flatten(1)),
    "_dropout_mask": lambda t, x: f(t).dropout(x, 0.3),
    "uniform_ normal_ exponential_": lambda t, x: (
        x * t.empty(6).uniform_(1, 2) + t.empty(6).normal_(1, 2) + t.empty(6).exponential_(2)
    ),
    "bernoulli_.Tensor bernoulli_.float": lambda t, x: (
        x * t.empty(6).bernoulli_(0.4) + t.empty(6).bernoulli_(t.rand(6))
    ),
    "_random_ _randperm": lambda t, x: x * t.randint(-3, 9, (6,)) + t.randperm(6),
    "_poisson _binomial _log_gamma_variates": lambda t, x: x * variates(t),
}
