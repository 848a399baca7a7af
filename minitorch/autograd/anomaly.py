"""Finding the op whose derivative first gives NaN."""

from minitorch.autograd.graph import Gradients, Node
from minitorch.core.wrappers import all_samples

enabled = False


class set_detect_anomaly:
    """Makes backward raise at the first NaN. Takes effect at once; a `with` block undoes it."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        global enabled
        self._before, enabled = enabled, mode and check_nan

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        global enabled
        enabled = self._before


def detect_anomaly(check_nan: bool = True) -> set_detect_anomaly:
    """Inside the `with` block, backward raises at the first NaN."""
    return set_detect_anomaly(True, check_nan)


def is_anomaly_enabled() -> bool:
    """Whether backward checks for NaN."""
    return enabled


def check(node: Node, results: Gradients) -> None:
    for index, result in enumerate(results):
        if result is not None and not result.is_meta and all_samples(result).isnan().any():
            raise RuntimeError(
                f"Function '{type(node).__name__}' returned nan values in its {index}th output"
            )
