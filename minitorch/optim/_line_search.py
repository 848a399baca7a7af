"""A line search for the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6)."""

import math
from collections.abc import Callable
from typing import NamedTuple

from minitorch.core.tensor import Tensor

DECREASE, CURVATURE = 1e-4, 0.9
SHORTEST_MOVE = 1e-9


class Point(NamedTuple):
    """The objective at distance `t` along the line."""

    t: float
    loss: float
    slope: float
    gradient: Tensor


def strong_wolfe(
    evaluate: Callable[[float], Point], start: Point, t: float, reach: float, trials: int
) -> Point:
    """A point that is low and flat enough, or the best that `trials` tries after `t` find.

    `reach` is how far the farthest element moves for t = 1.
    """

    def is_too_high(point: Point) -> bool:
        return point.loss > start.loss + DECREASE * point.t * start.slope

    def is_flat(point: Point) -> bool:
        return abs(point.slope) <= -CURVATURE * start.slope

    # Go outwards until two points have a minimum between them.
    previous, point, used = start, evaluate(t), 0
    while used < trials:
        if is_too_high(point) or (used > 1 and point.loss >= previous.loss):
            break
        if is_flat(point):
            return point
        if point.slope >= 0:
            break
        nearest = point.t + (point.t - previous.t) / 100
        previous, point = point, evaluate(_cubic_minimum(previous, point, nearest, 10 * point.t))
        used += 1
    else:
        previous = start

    # Close in on it. A second try in a row near an end is moved away from that end.
    low, high = sorted((previous, point), key=lambda end: end.loss)
    was_near_an_end = False
    for _ in range(used, trials):
        left, right = sorted((low.t, high.t))
        if (right - left) * reach < SHORTEST_MOVE:
            break
        t = _cubic_minimum(low, high, left, right)
        margin = (right - left) / 10
        inner = min(max(t, left + margin), right - margin)
        if was_near_an_end or t in (left, right):
            t = inner
        was_near_an_end = t != inner
        point = evaluate(t)
        if is_too_high(point) or point.loss >= low.loss:
            low, high = sorted((low, point), key=lambda end: end.loss)
        elif is_flat(point):
            return point
        else:
            low, high = point, low if point.slope * (high.t - low.t) >= 0 else high
    return low


def _cubic_minimum(a: Point, b: Point, least: float, most: float) -> float:
    """Where, within the bounds, the cubic through both points and slopes is lowest."""
    a, b = sorted((a, b), key=lambda point: point.t)
    try:
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / (b.t - a.t)
        root = math.sqrt(bend * bend - a.slope * b.slope)
        t = b.t - (b.t - a.t) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):  # the cubic has no minimum
        t = math.nan
    return (least + most) / 2 if math.isnan(t) else min(max(t, least), most)
