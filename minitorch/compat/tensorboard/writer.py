"""The writer of event files."""

from typing import Any


class SummaryWriter:
    """tensorboardX's SummaryWriter, which has the same methods as PyTorch's."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        try:
            import tensorboardX
        except ImportError as error:
            raise ImportError(
                "utils.tensorboard.SummaryWriter needs tensorboardX: pip install tensorboardX"
            ) from error
        # The base joins only now, below `cls`, so that a subclass keeps its overrides.
        joined = issubclass(cls, tensorboardX.SummaryWriter)
        bases = (cls, tensorboardX.SummaryWriter)
        return object.__new__(cls if joined else type(cls.__name__, bases, {}))

    def __init__(self, log_dir: Any = None, *args: Any, **kwargs: Any) -> None:
        writer: Any = super()
        writer.__init__(log_dir and str(log_dir), *args, **kwargs)
