"""The base of what a key knows by its identity: above all named singletons, such as dtypes."""

from minitorch.core.callbacks import lend


class Constant:
    """Prints as in PyTorch, and keeps its identity when copied or pickled: a key can name it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.__module__ = "minitorch"

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> str:
        return self.name


lend(Constant=Constant)
