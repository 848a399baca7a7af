"""Names that libraries import. They cut up a traced graph, and minitorch does not trace one."""

from typing import Any, NoReturn

_ADVICE = (
    "needs a graph from fx, which minitorch does not have. To read a layer's output, use "
    "register_forward_hook, or vision.models._utils.IntermediateLayerGetter."
)


def create_feature_extractor(*args: Any, **kwargs: Any) -> NoReturn:
    """Not supported: it needs a traced graph."""
    raise NotImplementedError(f"create_feature_extractor {_ADVICE}")


def get_graph_node_names(*args: Any, **kwargs: Any) -> NoReturn:
    """Not supported: it needs a traced graph."""
    raise NotImplementedError(f"get_graph_node_names {_ADVICE}")
