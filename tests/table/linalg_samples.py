"""A call for each entry of linalg.yaml. These refuse 16-bit floats, and some leave the GPU."""


def squares(t, x):
    """Well conditioned, with values that lie apart."""
    return x[..., :4].tanh() / 4 + t.diag(t.arange(2, 6, dtype=x.dtype))


def definite(t, x):
    return squares(t, x) @ squares(t, x).mT


SAMPLES = {
    "_cholesky _cholesky_solve _solve_triangular": lambda t, x: t.cholesky_solve(
        x, t.linalg.cholesky(definite(t, x))
    ),
    "_lu _row_order": lambda t, x: t.linalg.lu(squares(t, x).flip(-2)),
    "_solve _inverse": lambda t, x: (t.linalg.solve(squares(t, x), x), squares(t, x).inverse()),
    "_det _cofactors _slogdet": lambda t, x: (squares(t, x).det() / 100, squares(t, x).logdet()),
    "_qr _reflectors": lambda t, x: (t.linalg.qr(squares(t, x)), t.geqrf(t.ones(2, 2).triu().T)),
    "_svd _svdvals": lambda t, x: (squares(t, x).svd().U.square(), t.linalg.svdvals(x)),
    "_eigh _eigvalsh": lambda t, x: (
        t.linalg.eigh(definite(t, x)).eigenvectors.square(),
        t.linalg.eigvalsh(definite(t, x) / 9),
    ),
    "_eig _eigvals": lambda t, x: t.linalg.eigvals(squares(t, x)).real.sort().values,
    "_pinv _lstsq": lambda t, x: (squares(t, x).pinverse(), t.linalg.lstsq(squares(t, x), x)[0]),
    "_matrix_exp": lambda t, x: (x[..., :4] / 4).contiguous().matrix_exp(),
}
