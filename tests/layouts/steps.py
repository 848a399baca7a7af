"""The steps of random programs. Each chooses its operands and options, and makes a few calls."""

import numpy as np
import torch
from layouts.program import INTEGERS, Refused
from table import complex_samples, formula_samples
from table.primitive_samples import variates

import minitorch as mt
from minitorch import codegen

TABLE = codegen.load(codegen.BUILT_IN_TABLE)
STEPS = []
SCALARS = [0.5, 2, -1.5, 3, 1, 0]  # exact in every float


def step(weight):
    def add(function):
        STEPS.extend([function] * weight)
        return function

    return add


def F(t):
    return t.nn.functional


def broadcastable(p, x):
    if p.chance(0.55):
        return x.shape
    per_channel = (x.shape[1], *[1] * (x.ndim - 2)) if x.ndim > 1 else ()
    partly = tuple(p.choice([1, size]) for size in x.shape)
    return p.choice([per_channel, partly, partly[p.random.randint(0, x.ndim) :]])


def inside_every_domain(p, x):
    return p.call(lambda t, x: t.sigmoid(x + 0.0) * 0.75 + 0.125, x)


def target_like(p, x):
    """Something to write over: `x`, a copy of it, or a view of either."""
    if p.chance(0.75):
        x = p.to_blocked(x) if p.chance(0.25) else p.call(lambda t, x: x.clone(), x)
    return view(p, x) if p.chance(0.5) else x


# ---- Formulas, straight from the table ----

# Programs need constants that are exact in every float, and keep operands in their domain.
SPELLINGS = formula_samples.SPELLINGS | {
    "_where": lambda t, a, b: t.where(a > 0.25, a, b),
    "_masked_fill": lambda t, a: a.masked_fill(a > 0.25, 2),
    "_huber_loss": lambda t, a, b: F(t).huber_loss(a, b.expand_as(a), "none", 0.75),
    "_binary_cross_entropy": lambda t, a, b: F(t).binary_cross_entropy(
        a, b.expand_as(a), reduction="none"
    ),
    "threshold": lambda t, a: F(t).threshold(a, 1, 2),
}
# At zero, PyTorch's second derivative of prelu is not the derivative of its first.
MODELS = {"_prelu": lambda t, a, b: t.where(a > 0, a, a * b.flatten()[0])}
FORMULAS = dict(formula_samples.ENTRIES)
FORMULAS["erfinv"] = next(op.entry for op in TABLE if op.name == "erfinv")
# Near a pole, or the edge of a domain, rounding decides the result.
WITH_DOMAIN = {
    "_div", "floor_divide", "remainder", "fmod", "pow", "reciprocal", "sqrt", "rsqrt", "addcdiv",
    "log", "log1p", "log2", "log10", "tan", "asin", "acos", "xlogy", "erfinv",
    "_binary_cross_entropy", "_trunc_divide", "_rdiv", "_rpow", "_logit", "atanh",
}  # fmt: skip
COMMON = ["add", "add", "sub", "mul", "mul", "relu", "tanh", "neg", "_div", "maximum"]


@step(30)
def formula(p):
    name = p.choice(COMMON if p.chance(0.3) else list(FORMULAS))
    entry = FORMULAS[name]
    forms = [] if name in SPELLINGS else [v for v in entry.variants if v in ("inplace", "out")]
    form = p.choice(["function", "function", *forms])
    x = p.pick(floating=entry.dtypes == "float")
    if entry.dtypes == "integral":
        x = p.like(x, dtype=p.choice(INTEGERS))
    if form == "inplace":
        x = target_like(p, x)
    operands = [x]
    for _ in range(sum(argument.type == "Tensor" for argument in entry.schema.arguments) - 1):
        promotes = p.chance(0.25) and name not in SPELLINGS
        operands.append(p.like(x, broadcastable(p, x), p.any_dtype() if promotes else None))
    if name in WITH_DOMAIN:
        operands = [inside_every_domain(p, x) for x in operands]
    if name == "floor_divide":  # PyTorch has no derivative
        operands = [detach(p, x) for x in operands]
    numbers = []
    if len(operands) == 2 and (name == "_div" or name not in SPELLINGS) and p.chance(0.3):
        operands, numbers = operands[:1], [p.choice(SCALARS[:4])]

    def apply(t, *tensors, **options):
        if name in SPELLINGS:
            return SPELLINGS[name](t, *tensors, *numbers)
        if entry.python_module == "nn":
            return getattr(F(t), name)(*tensors, *numbers, **options)
        return getattr(t, name)(*tensors, *numbers, **options)

    def in_place(t, x, *tensors):
        if entry.python_module == "nn":
            return apply(t, x, inplace=True)
        return getattr(x, f"{name}_")(*tensors, *numbers)

    def as_a_copy(t, x, *tensors):
        """PyTorch's `logical_and_` and the like leave their target's history as it was."""
        return x.copy_(in_place(t, x.detach().clone(), *[y.detach() for y in tensors]))

    if form == "inplace":
        p.write(in_place, *operands, model=as_a_copy if entry.result == "bool" else None)
    elif form == "out":
        into_out(p, apply, *operands)
    else:
        p.call(apply, *operands, model=MODELS.get(name))


def into_out(p, function, *operands):
    """`function(t, *tensors, out=...)`, into something old or new, or into one of the operands."""
    operands = [detach(p, x) for x in operands]
    result = p.call(function, *operands)
    out = detach(p, p.like(result))
    p.write(lambda t, out, *tensors: function(t, *tensors, out=out), out, *operands)


@step(2)
def take_numbers_apart(p):
    x = p.pick()
    p.choice([
        lambda: p.call(lambda t, x: x.asinh(), x),
        lambda: p.call(lambda t, x: (x.cos() + 2.5).acosh(), x),
        lambda: p.call(lambda t, x, y: x.nextafter(y), detach(p, x), detach(p, p.like(x))),
        lambda: p.call(lambda t, x: x.frexp(), detach(p, x)),
        lambda: p.call(lambda t, x, y: x.gcd(y), *[p.like(x, dtype="int32") for _ in range(2)]),
    ])()  # fmt: skip


# ---- Layouts, dtypes and history ----


def detach(p, x):
    value = p.keep(x.ours.detach(), x.theirs.detach())
    p.listing.append(f"{value} = {x.name}.detach()")
    p.values.append(value)
    return value


@step(10)
def convert(p):
    x, dtype = p.pick(floating=False), p.any_dtype()
    if x.is_float and dtype == "uint8":  # a negative float has no such value
        x = p.call(lambda t, x: x.abs(), x)
    order = {4: "channels_last", 5: "channels_last_3d"}.get(x.ndim, "contiguous_format")
    p.choice([
        lambda: p.to_opaque(x),
        lambda: p.to_opaque(x),
        lambda: p.to_blocked(x),
        lambda: to_sparse(p, x),
        lambda: p.call(lambda t, x: x.to_dense(masked_grad=False), x, kind="conversion"),
        lambda: p.call(lambda t, x: x.to(getattr(t, dtype)), x),
        lambda: p.call(lambda t, x: x.clone(), x),
        lambda: p.call(lambda t, x: x.contiguous(), x),
        lambda: p.call(lambda t, x: t.full_like(x, 1), x),
        lambda: p.call(lambda t, x: t.zeros_like(x), x),
        lambda: x.ours.is_sparse or p.call(lambda t, x: x.to(memory_format=getattr(t, order)), x),
        lambda: detach(p, x),
        lambda: look(p, x),
    ])()  # fmt: skip


def look(p, x):
    if x.ours.layout is mt.strided:
        p.listing.append(f"look({x})")
        x.ours.data_ptr()


@step(4)
def hook(p):
    """On a tensor of its own: PyTorch drops a view's hooks once it is written to."""
    x = p.call(lambda t, x: x * 1, p.pick())
    if not x.ours.requires_grad:
        return
    kind, seen = p.choice(["keep", "double", "retain"]), ([], [])
    p.listing.append(f"hook({x}, {kind})")
    p.watched.append((x, seen))
    for tensor, grads in zip((x.ours, x.theirs), seen, strict=True):
        if kind == "retain":
            tensor.retain_grad()
        else:
            p.hooks.append(tensor.register_hook(grads.append if kind == "keep" else doubled))


def doubled(grad):
    return None if grad is None else grad * 2


# ---- Views, and writes through them ----


@step(12)
def view(p, x=None):
    x = x or p.pick(floating=False)
    a, b = p.dim(x), p.dim(x)
    size = x.shape[a] if x.ndim else 1
    start, order = p.random.randrange(size or 1), p.random.sample(range(x.ndim), x.ndim)
    length = p.random.randint(0 if p.chance(0.1) else min(size, 1), size - start)
    shape = p.choice([(-1,), (*x.shape[:1], -1), x.shape[::-1], x.shape, (1, *x.shape)])
    if p.chance(0.25):
        reshapes = [lambda t, x: x.reshape(shape), lambda t, x: x.flatten(a)]
        return p.call(p.choice(reshapes), x, kind="reshape")
    views = [
        lambda t, x: x.transpose(a, b),
        lambda t, x: x.permute(order),
        lambda t, x: x.select(a, start),
        lambda t, x: x.narrow(a, start, length),
        lambda t, x: x.narrow(a, start, length),
        lambda t, x: x[..., ::2],
        lambda t, x: x.unsqueeze(a),
        lambda t, x: x.squeeze(a),
        lambda t, x: x.expand(2, *x.shape),
        lambda t, x: x.as_subclass(t.Tensor),
        lambda t, x: x.diagonal(0, a, b),
        lambda t, x: x.unfold(a, min(size, 2), 1 + start % 2),
    ]
    if x.ours.layout is mt.strided:
        views += [
            lambda t, x: x.view(shape),
            lambda t, x: x.as_strided(x.shape[::-1], x.stride()[::-1]),
        ]
    return p.call(p.choice(views), x, kind="view")


@step(1)
def view_bits(p):
    x = detach(p, p.new([3, 4], "int16"))
    if x.ours.layout is mt.strided:
        p.call(lambda t, x: x.view(t.int8).clone(), x)


@step(10)
def overwrite(p):
    x = target_like(p, p.pick(floating=False))
    dim, number = p.dim(x), p.choice(SCALARS[1::2] if not x.is_float else SCALARS)
    size = x.shape[dim] if x.ndim else 1
    rows = p.random.sample(range(size), (size + 1) // 2)
    slab = [len(rows) if d == dim % x.ndim else n for d, n in enumerate(x.shape)]
    p.choice([
        lambda: p.write(lambda t, x: x.zero_(), x),
        lambda: p.write(lambda t, x: x.fill_(number), x),
        lambda: p.write(lambda t, x, y: x.fill_(y), x, p.new((), x.dtype)),
        lambda: p.write(lambda t, x, y: x.copy_(y), x, p.like(x, broadcastable(p, x))),
        lambda: p.write(lambda t, x, y: x.copy_(y), x, p.like(x, dtype="int16")),
        lambda: p.write(lambda t, x, y: x.add_(y, alpha=2), x, p.like(x)),
        lambda: p.write(lambda t, x, y: x.mul_(y), x, p.like(x)),
        lambda: p.write(lambda t, x, y: x.div_(y), x, inside_every_domain(p, p.like(x))),
        lambda: p.write(lambda t, x: x.clamp_(0, 1), x),
        lambda: x.dtype == "bool" or p.write(lambda t, x: x.cumsum_(dim), x),
        lambda: p.write(lambda t, x: x.tril_(), x),
        lambda: p.write(lambda t, x: x.masked_fill_(x > 0, number), x),
        lambda: p.write(lambda t, x: x.__setitem__(x < 0, number), x),
        lambda: p.write(lambda t, x, y: x.__setitem__(0, y), x, p.like(x, x.shape[1:])),
        lambda: p.write(lambda t, x, y: x.__setitem__([-1], y), x, p.like(x, x.shape[1:])),
        lambda: p.write(lambda t, x, y: x.index_copy_(dim, t.tensor(rows), y), x, p.like(x, slab)),
        lambda: p.write(
            lambda t, x, index, y: x.index_add_(dim, index, y),
            x, p.indices(size, len(rows)), p.like(x, slab),
        ),
    ])()  # fmt: skip


@step(3)
def draw(p):
    x = p.pick()
    if p.chance(0.4):
        return p.call(lambda t, x: F(t).dropout(x, 0.25), image(p) if p.chance(0.5) else x)
    if p.chance(0.15):
        return p.call(lambda t: t.randperm(7))
    if p.chance(0.15):
        return p.call(variates)
    x = target_like(p, x)
    if p.chance(0.2):
        return p.write(lambda t, x, odds: x.bernoulli_(odds), x, inside_every_domain(p, x))
    fills = [
        lambda t, x: x.uniform_(-1, 1),
        lambda t, x: x.normal_(),
        lambda t, x: x.exponential_(),
        lambda t, x: x.bernoulli_(0.5),
        lambda t, x: x.random_(0, 5),
    ]
    return p.write(p.choice(fills), x)


# ---- Indexing, joining and reducing ----


@step(7)
def rearrange(p):
    x = p.pick(range(1, 6), floating=False)
    dim = p.dim(x)
    size = x.shape[dim]
    other = [p.choice([n, 3]) if d == dim % x.ndim else n for d, n in enumerate(x.shape)]
    p.choice([
        lambda: p.call(lambda t, x, y: t.cat([x, y, x], dim), x, p.like(x, other)),
        lambda: p.call(lambda t, x, y: t.cat([x, y], 1), x, p.like(x)),
        lambda: p.call(lambda t, x, y: t.stack([x, y], dim), x, p.like(x, dtype=p.any_dtype())),
        lambda: into_out(p, lambda t, x, y, **out: t.cat([x, y], dim, **out), x, p.like(x)),
        lambda: p.call(lambda t, x: [y.clone() for y in x.chunk(2, dim)], x),
        lambda: p.call(lambda t, x: x.flip(dim), x),
        lambda: p.call(lambda t, x: x.roll(1, dim), x),
        lambda: p.call(lambda t, x, i: x.index_select(dim, i), x, p.indices(size, 3)),
        lambda: p.call(lambda t, x, i: x[i], x, p.indices(x.shape[0], 2, 2)),
        lambda: p.call(lambda t, x: x[x > 0], x),
        lambda: p.call(lambda t, x, i: x.gather(dim, i), x, p.indices(size, *other)),
        lambda: p.call(
            lambda t, x, i, y: x.scatter_add(dim, i, y),
            x, p.indices(size, *other), p.like(x, other),
        ),
        lambda: p.call(
            lambda t, x, i, y: x.detach().scatter_reduce(dim, i, y.detach(), "amax"),
            x, p.indices(size, *other), p.like(x, other),
        ),
        lambda: p.call(lambda t, x: x.sort(dim=dim, stable=True), x),
        lambda: p.call(lambda t, x: t.unique((x > 0).long(), return_inverse=True, dim=dim), x),
        lambda: p.call(lambda t, x: x.nonzero(), x),
        lambda: p.call(lambda t, x: t.unique(x.detach(), return_inverse=True), x),
        lambda: p.call(lambda t, x: t.bucketize(x.detach(), t.arange(-2, 3)), x),
    ])()  # fmt: skip


@step(9)
def reduce(p):
    name = p.choice([
        "sum", "sum", "sum", "mean", "mean", "prod", "amax", "amin", "max", "min", "argmax",
        "argmin", "all", "any", "cumsum", "cumprod", "softmax", "log_softmax", "logsumexp", "var",
        "norm", "cummax", "logcumsumexp",
    ])  # fmt: skip
    x = p.pick(floating=name in ("mean", "var", "norm") or "softmax" in name or "exp" in name)
    arguments = [2, p.dim(x)] if name == "norm" else [p.dim(x)]
    if name in ("sum", "mean", "amax", "amin") and x.ndim > 2 and p.chance(0.6):
        arguments = [p.choice([(), (0,)]) + tuple(range(2, x.ndim))]
    if "cum" not in name and "softmax" not in name:
        options = {"keepdim": p.chance(0.5)}
        if name != "logsumexp" and p.chance(0.25):
            arguments, options = [], {}
    else:
        options = {}
    if name in ("max", "min") and p.chance(0.2):
        p.call(lambda t, x, y: getattr(t, name)(x, y), x, p.like(x))
    elif name in ("sum", "mean", "amax", "cumsum") and arguments and p.chance(0.25):
        into_out(p, lambda t, x, **out: getattr(t, name)(x, *arguments, **options, **out), x)
    elif name == "cumprod" and x.is_float:  # PyTorch's derivatives divide by x, and then cancel
        (dim,) = arguments
        p.call(
            lambda t, x: x.cumprod(dim), x, model=lambda t, x: x.double().cumprod(dim).to(x.dtype)
        )
    else:
        p.call(lambda t, x: getattr(x, name)(*arguments, **options), x)


@step(1)
def measure_distances(p):
    x = p.pick([2, 3, 4])
    p.call(lambda t, x, y: t.cdist(x, y, 1), x, p.like(x))


# ---- Matrices ----


@step(5)
def multiply(p):
    x = p.pick(range(1, 5), floating=p.chance(0.9))
    inner, outer = x.shape[-1], p.choice([1, 3, 17])
    batch = x.shape[:-2] if p.chance(0.3) else ()
    p.choice([
        lambda: p.call(lambda t, x, y: x @ y, x, p.like(x, (*batch, inner, outer))),
        lambda: p.call(lambda t, x: x.mT @ x, x),
        lambda: p.call(
            lambda t, x, w: F(t).bilinear(x.tanh(), x.cos(), w), x, p.like(x, (2, inner, inner))
        ),
        lambda: p.call(lambda t, x, w: F(t).linear(x, w), x, p.like(x, (outer, inner))),
        lambda: p.call(
            lambda t, *xs: F(t).linear(*xs), x, p.like(x, (outer, inner)), p.like(x, (outer,))
        ),
    ])()  # fmt: skip


SYSTEMS = [
    lambda t, a, b: t.linalg.solve(a, b),
    lambda t, a, b: t.linalg.lstsq(a, b).solution,
    lambda t, a, b: t.cholesky_solve(b, t.linalg.cholesky(a)),
]
FACTORIZATIONS = [
    lambda t, x: (x.inverse(), x.pinverse(), x.matrix_exp()),
    lambda t, x: (x.det(), x.slogdet().logabsdet),
    lambda t, x: (*t.linalg.lu(x), *t.linalg.qr(x), t.geqrf(x.detach()).a.triu().abs()),
    lambda t, x: (t.linalg.svdvals(x), x.svd().U.square()),
    lambda t, x: (t.linalg.eigvalsh(x), t.linalg.eigh(x).eigenvectors.square()),
]


@step(4)
def factorize(p):
    """A positive definite matrix whose eigenvalues lie apart, which conditions all of these."""

    def definite(t, x):
        x = x[..., :3, :3].tanh() / 4
        return x @ x.mT + t.diag(t.arange(1, x.shape[-2] + 1).to(x.dtype))

    x = p.call(definite, p.pick([2, 3]))
    if p.chance(0.25):
        p.call(p.choice(SYSTEMS), x, p.like(x))
    elif p.chance(0.2) and x.ours.layout is mt.strided:  # the only layout with complex numbers
        p.call(lambda t, x: [y.real.amax(-1) for y in (t.linalg.eigvals(x), t.linalg.eig(x)[0])], x)
    else:
        p.call(p.choice(FACTORIZATIONS), x)


@step(2)
def special(p):
    x = inside_every_domain(p, p.pick(floating=True))
    if p.chance(0.25):
        name = p.choice(["zeta", "gammainc", "gammaincc"])
        p.call(lambda t, x: getattr(t.special, name)(t.tensor(2.5), x + 1), x)
    else:
        name = p.choice(["gammaln", "psi", "erfcx", "ndtri", "log_ndtr", "entr", "i0", "i1e"])
        p.call(lambda t, x: getattr(t.special, name)(x), x)


@step(2)
def through_complex_numbers(p):
    x = p.pick([2, 3, 4])
    if x.ours.is_sparse:
        raise Refused
    p.call(p.choice(list(complex_samples.SAMPLES.values())), x)


# ---- Layers ----


def image(p):
    x = p.pick([3, 4, 4, 5])
    if 0 in x.shape[1:]:  # only a batch may be empty
        raise Refused
    return p.to_blocked(x) if x.ours.format == "plain" and p.chance(0.3) else x


@step(9)
def convolve(p):
    x = image(p)
    rank, inputs, size = x.ndim - 2, x.shape[1], p.choice([1, 2, 3, 3])
    groups = p.choice([1, 1, 1, inputs, 2 - inputs % 2])
    outputs = groups * p.choice([1, 2] if groups > 2 else [1, 3, 8, 17])
    transposed = p.chance(0.25)
    channels = (inputs, outputs // groups) if transposed else (outputs, inputs // groups)
    scale = max(inputs // groups * size**rank, 1) ** -0.5
    operands = [x, p.new((*channels, *[size] * rank), x.dtype, scale)]
    operands += [p.like(x, (outputs,))] if p.chance(0.5) else []
    name = f"conv{'_transpose' * transposed}{rank}d"
    options = {"stride": p.choice([1, 1, 2]), "padding": size // 2, "groups": groups}
    options["dilation"] = p.choice([1, 1, 1, 2])
    p.call(lambda t, *xs: getattr(t, name)(*xs, **options), *operands)


@step(1)
def convolve_integers(p):
    x = p.like(image(p), dtype="int16")
    weight = p.like(x, (3, x.shape[1], *[1] * (x.ndim - 2)))

    def exactly(t, x, w):
        return getattr(t, f"conv{x.ndim - 2}d")(x.double(), w.double()).int()

    p.call(lambda t, x, w: t.int_conv(x, w), x, weight, model=exactly)


@step(6)
def resize(p):
    x = image(p)
    rank, stride, ceil = x.ndim - 2, p.choice([1, 2]), p.chance(0.3)
    widths = [p.choice([0, 1, 1, 2]) for _ in range(2 * rank)]
    edges = p.choice(["constant", "reflect", "replicate", "circular"])
    mode = p.choice(["nearest", ["linear", "bilinear", "trilinear"][rank - 1]])
    sizes = [p.choice([1, 2, 4]) for _ in range(rank)]

    def pool(t, name):
        return getattr(F(t), f"{name}_pool{rank}d")

    functions = [
        lambda t, x: pool(t, "max")(x, 2, stride, 1, ceil_mode=ceil),
        lambda t, x: pool(t, "max")(x, 3, stride, 1, return_indices=True),
        lambda t, x: pool(t, "avg")(x, 2, stride, 1, ceil),
        lambda t, x: pool(t, "adaptive_avg")(x, sizes),
        lambda t, x: pool(t, "adaptive_max")(x, sizes),
        lambda t, x: F(t).pad(x, widths, edges),
        lambda t, x: t.cat([x, x.tanh()], 1).relu(),
        lambda t, x: F(t).interpolate(x, sizes, mode=mode),
    ]
    p.call(p.choice(functions), x)


@step(6)
def normalize(p):
    """With a large `eps`, for a channel may well be constant."""
    x = image(p) if p.chance(0.7) else p.pick(range(2, 6))
    kind = p.choice(["batch", "batch", "running", "group", "instance", "layer"])
    shape = x.shape[-1:] if kind == "layer" else x.shape[1:2]
    affine = [p.like(x, shape), p.like(x, shape)] if p.chance(0.7) else []
    training, groups = p.chance(0.5), 2 - x.shape[1] % 2

    def with_statistics(t, x, *affine):
        layer = getattr(t.nn, f"BatchNorm{max(x.ndim - 2, 1)}d")(shape[0], 0.25, affine=False)
        layer = layer.to(x.dtype).train(training)
        y = layer(x)
        return F(t).batch_norm(y, layer.running_mean, layer.running_var, *affine, eps=0.25)

    functions = {
        "batch": lambda t, x, *ys: F(t).batch_norm(x, None, None, *ys, training=True, eps=0.25),
        "running": with_statistics,
        "group": lambda t, x, *ys: F(t).group_norm(x, groups, *ys, eps=0.25),
        "instance": lambda t, x, *ys: F(t).instance_norm(x, None, None, *ys, eps=0.25),
        "layer": lambda t, x, *ys: F(t).layer_norm(x, shape, *ys, eps=0.25),
    }

    def model(t, x, *ys):
        """Channels-last, PyTorch's group norm may crash in backward, and instance norm errs."""
        y = functions[kind](t, x.clone(memory_format=t.contiguous_format), *ys)
        return y.flatten().clone().reshape(y.shape)  # so that the gradient is contiguous too

    p.call(functions[kind], x, *affine, model=model)


@step(2)
def classify(p):
    x = p.pick([2, 2, 3, 4])
    options = {
        "reduction": p.choice(["mean", "sum", "none"]),
        "label_smoothing": p.choice([0, 0.25]),
    }
    classes = p.indices(x.shape[1], x.shape[0], *x.shape[2:])
    p.call(lambda t, x, classes: F(t).cross_entropy(x, classes, **options), x, classes)


@step(2)
def attend(p):
    query = p.call(lambda t, x: x.tanh(), p.pick([3, 4]))
    causal = p.chance(0.3)
    operands = [query, p.like(query), p.like(query)]
    if not causal and p.chance(0.4):
        operands.append(p.like(query, [query.shape[-2]] * 2))
    p.call(lambda t, *xs: F(t).scaled_dot_product_attention(*xs, is_causal=causal), *operands)


@step(2)
def recur(p):
    x, name = p.pick([2, 3]), p.choice(["LSTM", "GRU", "RNN"])
    options = {"bidirectional": p.chance(0.3), "batch_first": p.chance(0.5)}

    def run(t, x):
        layer = getattr(t.nn, name)(x.shape[-1], 3, **options).to(x.dtype)
        return layer.requires_grad_(False)(x)

    p.call(run, x)


@step(3)
def embed(p, weight=None):
    weight = weight or (p.pick([2]) if p.chance(0.5) else p.leaf((9, 4)))
    index, sparse = p.indices(weight.shape[0], 2, 3), p.chance(0.8)

    def look_up(t, weight, index, sparse=False):
        return F(t).embedding(index, weight, sparse=sparse)

    p.call(lambda t, w, i: look_up(t, w, i, sparse), weight, index, model=look_up)


@step(2)
def embed_bags(p):
    weight, mode = p.leaf((9, 4)), p.choice(["sum", "mean", "max"])

    def pool(t, weight, index):
        return F(t).embedding_bag(index, weight, t.tensor([0, 2, 2]), mode=mode)

    p.call(pool, weight, p.indices(9, 5))


# ---- Sparse tensors. PyTorch's side is their dense values. ----


def to_sparse(p, x):
    if x.ours.is_sparse or not x.ndim:
        return x
    count = p.random.randint(1, x.ndim)
    return p.call(lambda t, x: x.to_sparse(count), x, kind="conversion")


def sparse_operand(p, ranks=range(1, 6)):
    earlier = [x for x in p.values if x.ours.is_sparse and x.ndim in ranks and x.is_float]
    if earlier and p.chance(0.6):
        return p.choice(earlier[-3:])
    x = p.pick(ranks)
    return to_sparse(p, p.call(lambda t, x: x.relu(), x)) if p.chance(0.4) else assemble(p, x)


def assemble(p, like):
    """Uncoalesced: an index may repeat."""
    shape, count = like.shape, p.random.randint(1, like.ndim)
    if 0 in shape:
        raise Refused
    index = np.array([p.numbers.integers(size, size=4) for size in shape[:count]])

    def scattered(t, entries):
        return entries.new_zeros(shape).index_put(tuple(t.tensor(index)), entries, True)

    def build(t, entries):
        return t.sparse_coo_tensor(t.tensor(index), entries.clone(), shape)

    return p.call(build, p.like(like, (4, *shape[count:])), kind="conversion", model=scattered)


def pattern(x):
    """The indices of its entries, for PyTorch."""
    return tuple(torch.tensor(x.ours.detach().coalesce().indices().numpy()))


@step(10)
def sparse(p):
    x = sparse_operand(p)
    name = p.choice(["add", "sub", "mul", "maximum"])
    unary = p.choice(["neg", "tanh", "relu", "square", "abs", "sin", "exp"])
    a, b = p.dim(x), p.dim(x)

    def other():
        return assemble(p, x) if p.chance(0.4) else p.like(x, broadcastable(p, x))

    def masked(t, y):
        return y.new_zeros(y.shape).index_put(pattern(x), y[pattern(x)])

    def fresh():
        return p.call(lambda t, x: x.clone(), x)

    p.choice([
        lambda: p.call(lambda t, x, y: getattr(t, name)(x, y), x, other()),
        lambda: p.call(lambda t, x, y: getattr(t, name)(y, x), x, other()),
        lambda: p.call(lambda t, x: getattr(t, unary)(x), x),
        lambda: p.call(lambda t, x: x / 2, x),
        lambda: p.write(lambda t, x, y: x.add_(y), fresh(), other()),
        lambda: p.write(lambda t, x, y: x.mul_(y), fresh(), other()),
        lambda: p.write(lambda t, y, x: y.sub_(x, alpha=2), target_like(p, p.like(x)), x),
        lambda: p.call(lambda t, x: x.sum(a, keepdim=b < 0), x),
        lambda: p.call(lambda t, x: x.transpose(a, b), x, kind="view"),
        lambda: p.call(lambda t, x, y: t.stack([x, y], a), x, assemble(p, x)),
        lambda: p.call(lambda t, x: x[-1], x, kind="view"),
        lambda: p.call(lambda t, x: x.coalesce(), x, kind="conversion"),
        lambda: p.call(
            lambda t, x: x.coalesce().values().clone(), x, model=lambda t, y: y[pattern(x)]
        ),
        lambda: p.call(
            lambda t, y: y.sparse_mask(x.ours), p.like(x), kind="conversion", model=masked
        ),
    ])()  # fmt: skip


@step(3)
def sparse_product(p):
    x = sparse_operand(p, [2])
    dense = p.call(
        lambda t, y: y.to_dense(masked_grad=False), p.like(x, (x.shape[1], 3)), kind="conversion"
    )

    def restricted(t, a, b):
        """Only the operand's own entries get a gradient."""
        return a.new_zeros(a.shape).index_put(pattern(x), a[pattern(x)]) @ b

    p.choice([
        lambda: p.call(lambda t, a, b: t.sparse.mm(a, b), x, dense, model=restricted),
        lambda: p.call(lambda t, a, b: a.mm(b), x, dense),
        lambda: p.call(lambda t, a, b: b.t().mm(a.t()), x, dense),
    ])()  # fmt: skip
