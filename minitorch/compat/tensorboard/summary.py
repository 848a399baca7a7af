"""The records that a writer stores, for libraries that hand them to its `file_writer`."""

from typing import Any


def hparams(hparam_dict: dict[str, Any], metric_dict: dict[str, Any]) -> Any:
    """The three records that describe a run: its experiment, its start and its end."""
    from tensorboardX import summary

    return summary.hparams(hparam_dict, metric_dict)
