"""Limited-memory BFGS (Nocedal, 1980)."""

from collections.abc import Callable
from typing import Any

from minitorch import ops
from minitorch.autograd import enable_grad, no_grad
from minitorch.core.tensor import Tensor
from minitorch.optim._groupwise import options_of
from minitorch.optim._line_search import Point, strong_wolfe
from minitorch.optim.optimizer import Closure, Optimizer, ParamsT, State

_LEAST_CURVATURE = 1e-10


class LBFGS(Optimizer):
    """Newton's method, with the inverse Hessian estimated from the last `history_size` moves.

    All parameters form one vector, so there is one group, and the first parameter holds the state.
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

        def evaluate() -> tuple[Any, Tensor]:
            state["func_evals"] += 1
            with enable_grad():
                loss = closure()
            return loss, self._flat_gradient()

        first_loss, g = evaluate()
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
                t, loss, _, g = self._search(evaluate, Point(0, loss, slope, g), d, t, trials)
                state["t"] = t
            self._move(d, t)
            if not search and iteration < group["max_iter"]:
                found, g = evaluate()
                loss = float(found)
            has_stalled = _largest(d) * t <= tolerance or abs(loss - state["prev_loss"]) < tolerance
            if has_stalled or state["func_evals"] >= last_evaluation:
                break
        return first_loss

    def _search(
        self, evaluate: Callable[[], Any], start: Point, d: Tensor, t: float, trials: int
    ) -> Point:
        origin = [(p, p.clone()) for p in self._parameters()]

        def probe(t: float) -> Point:
            self._move(d, t)
            loss, g = evaluate()
            point = Point(t, float(loss), float(g.dot(d)), g)
            for p, values in origin:
                p.copy_(values)
            return point

        return strong_wolfe(probe, start, t, _largest(d), trials)

    def _flat_gradient(self) -> Tensor:
        parts = [ops.zeros_like(p) if p._grad is None else p._grad for p in self._parameters()]
        return ops.cat([part.to_dense().reshape(-1) for part in parts])

    def _move(self, d: Tensor, t: float) -> None:
        params = self._parameters()
        for p, part in zip(params, d.split([p.numel() for p in params]), strict=True):
            p.add_(part.reshape(p.shape), alpha=t)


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
