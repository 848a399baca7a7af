"""One member of each family, from two tensors of normal numbers with the shapes SHAPES."""

SHAPES = (3, 4), (4,)


def positive(x):
    return (x / 2).exp() * 1.5


def covariance(a):
    return a.mT @ a / 3 + a.new_ones(4).diag()


def affine_tanh(d, a, b):
    steps = [d.AffineTransform(b, -0.2), d.TanhTransform(cache_size=1)]
    return d.TransformedDistribution(d.Normal(a, 1), steps)


def gaussian_mixture(d, a, b):
    components = d.Independent(d.Normal(a, positive(b)), 1)
    return d.MixtureSameFamily(d.Categorical(logits=a[:, 0]), components)


MAKERS = {
    "normal": lambda d, a, b: d.Normal(a, b.exp()),
    "normal with a number": lambda d, a, b: d.Normal(a, 0.5),
    "uniform": lambda d, a, b: d.Uniform(a - 9, b + 9),
    "categorical probs": lambda d, a, b: d.Categorical((a * b).abs()),
    "categorical logits": lambda d, a, b: d.Categorical(logits=a + b),
    "categorical vector": lambda d, a, b: d.Categorical(logits=b),
    "bernoulli probs": lambda d, a, b: d.Bernoulli((a * b).sigmoid()),
    "bernoulli logits": lambda d, a, b: d.Bernoulli(logits=a - b),
    "independent": lambda d, a, b: d.Independent(d.Normal(a, b.exp()), 1),
    "independent bits": lambda d, a, b: d.Independent(d.Bernoulli(logits=a), 2),
    "one hot": lambda d, a, b: d.OneHotCategorical(logits=a + b),
    "straight through": lambda d, a, b: d.OneHotCategoricalStraightThrough(positive(a * b)),
    "multinomial": lambda d, a, b: d.Multinomial(6, logits=a + b),
    "poisson": lambda d, a, b: d.Poisson(positive(a + b) * 5),
    "binomial": lambda d, a, b: d.Binomial(40, logits=a + b),
    "negative binomial": lambda d, a, b: d.NegativeBinomial(positive(a) * 3, b.sigmoid()),
    "geometric": lambda d, a, b: d.Geometric(logits=a + b),
    "cauchy": lambda d, a, b: d.Cauchy(a, positive(b)),
    "laplace": lambda d, a, b: d.Laplace(a, positive(b)),
    "gumbel": lambda d, a, b: d.Gumbel(a, positive(b)),
    "student": lambda d, a, b: d.StudentT(positive(a), b, 2),
    "generalized pareto": lambda d, a, b: d.GeneralizedPareto(b, positive(b), a / 4),
    "exponential": lambda d, a, b: d.Exponential(positive(a + b)),
    "gamma": lambda d, a, b: d.Gamma(positive(a), positive(b)),
    "chi2": lambda d, a, b: d.Chi2(positive(a + b) * 2),
    "fisher": lambda d, a, b: d.FisherSnedecor(positive(b) * 2, positive(a) * 3),
    "beta": lambda d, a, b: d.Beta(positive(a), positive(b)),
    "dirichlet": lambda d, a, b: d.Dirichlet(positive(a + b)),
    "log normal": lambda d, a, b: d.LogNormal(a, positive(b) / 3),
    "logistic normal": lambda d, a, b: d.LogisticNormal(a, positive(b) / 3),
    "half normal": lambda d, a, b: d.HalfNormal(positive(a + b)),
    "half cauchy": lambda d, a, b: d.HalfCauchy(positive(a + b)),
    "inverse gamma": lambda d, a, b: d.InverseGamma(positive(a) * 2, positive(b)),
    "pareto": lambda d, a, b: d.Pareto(positive(b), positive(a) * 2),
    "weibull": lambda d, a, b: d.Weibull(positive(b), positive(a) + 1),
    "kumaraswamy": lambda d, a, b: d.Kumaraswamy(positive(a), positive(b)),
    "relaxed bernoulli": lambda d, a, b: d.RelaxedBernoulli(b[0].sigmoid() + 1, logits=a),
    "relaxed one hot": lambda d, a, b: d.RelaxedOneHotCategorical(b[0].sigmoid() + 1, positive(a)),
    "continuous bernoulli": lambda d, a, b: d.ContinuousBernoulli(logits=a * 3 + b),
    "von mises": lambda d, a, b: d.VonMises(b, positive(a * 3)),
    "transformed": affine_tanh,
    "mixture": lambda d, a, b: d.MixtureSameFamily(d.Categorical(logits=a), d.Normal(a, b.exp())),
    "mixture of vectors": gaussian_mixture,
    "multivariate normal": lambda d, a, b: d.MultivariateNormal(a + b, covariance(a)),
    "low rank": lambda d, a, b: d.LowRankMultivariateNormal(a, a[:2].mT, positive(b)),
    "wishart": lambda d, a, b: d.Wishart(positive(b) + 5, covariance(a)),
    "lkj": lambda d, a, b: d.LKJCholesky(4, positive(b)),
}
