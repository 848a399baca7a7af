"""The base of named singletons, such as dtypes and layouts."""


class Constant:
    """Prints as in PyTorch, and keeps its identity when copied or pickled."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.__module__ = "minitorch"

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> str:
        return self.name
