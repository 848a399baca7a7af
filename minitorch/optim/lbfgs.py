"""Limited-memory BFGS (Nocedal, 1980)."""

from typing import Any

from minitorch import ops
from minitorch.autograd import enable_grad, no_grad
from minitorch.core.tensor import Tensor
from minitorch.optim._groupwise import options_of
from minitorch.optim._line_search import Point, strong_wolfe
from minitorch.optim.optimizer import Closure, Optimizer, ParamsT, State, parameters_of

_LEAST_CURVATURE = 1e-10


class LBFGS(Optimizer):
    """Newton's method, with the inverse Hessian estimated from the last `history_size` moves.

    All parameters form one vector, so there is one group, and the first parameter holds the state.

    `step` needs a closure that clears the gradients, computes the loss and its gradients, and
    returns the loss. It makes up to `max_iter` moves. `line_search_fn="strong_wolfe"` chooses their
    lengths.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        super().__init__(params, options_of(locals()))
        if len(self.param_groups) != 1:
            raise ValueError(f"LBFGS takes one parameter group, but got {len(self.param_groups)}")

    @no_grad()
    def step(self, closure: Closure) -> Any:  # type: ignore[override]
        """Run up to `max_iter` iterations. Returns the first loss that `closure` computes."""
        (group,) = self.param_groups
        search = group["line_search_fn"]
        if search not in (None, "strong_wolfe"):
            raise RuntimeError(
                f"LBFGS: line_search_fn is None or 'strong_wolfe', but got {search!r}"
            )
        state = self.state[group["params"][0]]
        state.setdefault("n_iter", 0)
        last_evaluation = state.setdefault("func_evals", 0) + group["max_eval"]

        @enable_grad()
        def evaluate() -> Any:
            state["func_evals"] += 1
            return closure()

        first_loss, g = evaluate(), self._gather_flat_grad()
        loss, tolerance = float(first_loss), group["tolerance_change"]
        for iteration in range(1, group["max_iter"] + 1):
            if _largest(g) <= group["tolerance_grad"]:
                break
            state["n_iter"] += 1
            _remember(state, g, group["history_size"])
            d, t = _direction(state, g), float(group["lr"])
            if state["n_iter"] == 1:
                t /= max(1, float(g.abs().sum()))
            state.update(d=d, t=t, prev_flat_grad=g, prev_loss=loss)
            slope = float(g.dot(d))
            if slope > -tolerance:
                break
            if search:
                trials = last_evaluation - state["func_evals"]
                t, loss, _, g = _search(self, evaluate, Point(0, loss, slope, g), d, t, trials)
                state["t"] = t
            self._add_grad(t, d)
            if not search and iteration < group["max_iter"]:
                loss, g = float(evaluate()), self._gather_flat_grad()
            has_stalled = _largest(d) * t <= tolerance or abs(loss - state["prev_loss"]) < tolerance
            if has_stalled or state["func_evals"] >= last_evaluation:
                break
        return first_loss

    def _gather_flat_grad(self) -> Tensor:
        parts = [ops.zeros_like(p) if p._grad is None else p._grad for p in parameters_of(self)]
        return ops.cat([_as_real(part).to_dense().reshape(-1) for part in parts])

    def _add_grad(self, step_size: float, update: Tensor) -> None:
        params = list(map(_as_real, parameters_of(self)))
        for p, part in zip(params, update.split([p.numel() for p in params]), strict=True):
            p.add_(part.reshape(p.shape), alpha=step_size)

    def _clone_param(self) -> list[Tensor]:
        return [p.clone() for p in parameters_of(self)]

    def _set_param(self, params_data: list[Tensor]) -> None:
        for p, values in zip(parameters_of(self), params_data, strict=True):
            p.copy_(values)

    def _directional_evaluate(
        self, closure: Closure, x: list[Tensor], t: float, d: Tensor
    ) -> tuple[float, Tensor]:
        """The loss and the gradient at x + t * d."""
        self._add_grad(t, d)
        found = float(closure()), self._gather_flat_grad()
        self._set_param(x)
        return found


def _as_real(tensor: Tensor) -> Tensor:
    return tensor.view_as_real() if tensor.is_complex() else tensor


def _search(
    optimizer: LBFGS, evaluate: Closure, start: Point, d: Tensor, t: float, trials: int
) -> Point:
    origin = optimizer._clone_param()

    def probe(t: float) -> Point:
        loss, g = optimizer._directional_evaluate(evaluate, origin, t, d)
        return Point(t, loss, float(g.dot(d)), g)

    return strong_wolfe(probe, start, t, _largest(d), trials)


def _largest(vector: Tensor) -> float:
    return float(vector.abs().amax())


def _remember(state: State, g: Tensor, size: int) -> None:
    """Add the last move s, and the change y that it made in the gradient, to the history."""
    if state["n_iter"] == 1:
        state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
        return
    y, s = g - state["prev_flat_grad"], state["d"] * state["t"]
    curvature = y.dot(s)
    if curvature > _LEAST_CURVATURE:
        for name, newest in (("old_dirs", y), ("old_stps", s), ("ro", 1 / curvature)):
            state[name] = [*state[name], newest][-size:]
        state["H_diag"] = curvature / y.dot(y)


def _direction(state: State, g: Tensor) -> Tensor:
    """-H g, by the two-loop recursion."""
    history = list(zip(state["old_dirs"], state["old_stps"], map(float, state["ro"]), strict=True))
    d, weights = -g, []
    for y, s, rho in reversed(history):
        weights.append(rho * float(s.dot(d)))
        d.add_(y, alpha=-weights[-1])
    d.mul_(state["H_diag"])
    for y, s, rho in history:
        d.add_(s, alpha=weights.pop() - rho * float(y.dot(d)))
    return d
