"""`utils.tensorboard`: it always imports, and writes through tensorboardX."""

from typing import Any


class SummaryWriter:
    """Makes tensorboardX's SummaryWriter, which has the same methods as PyTorch's."""

    def __new__(cls, log_dir: Any = None, *args: Any, **kwargs: Any) -> Any:
        try:
            import tensorboardX
        except ImportError as error:
            raise ImportError(
                "utils.tensorboard.SummaryWriter needs tensorboardX: pip install tensorboardX"
            ) from error
        return tensorboardX.SummaryWriter(log_dir and str(log_dir), *args, **kwargs)
