"""The named models: a function that builds each, and the enum of its weights."""

import fnmatch
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, TypeVar

from minitorch import nn
from minitorch.ops.declaration import named
from minitorch.vision.models.weights import WeightsEnum, published

Model = TypeVar("Model", bound=nn.Module)
Patterns = str | Iterable[str] | None

_BUILDERS: dict[str, Callable[..., Any]] = {}
_WEIGHTS: dict[str, Any] = {}


def variant(
    title: str,
    make: Callable[..., Model],
    *shape: Any,
    for_weights: Callable[[WeightsEnum], dict[str, Any]] = lambda weights: {},
    **defaults: Any,
) -> tuple[Callable[..., Model], Any]:
    """Enter `make(*shape, **defaults)` as the model `title.lower()`.

    `for_weights` gives the options that a checkpoint decides.
    """
    name, versions = title.lower(), published(title, make.__module__)

    def build(
        pretrained: bool = False, progress: bool = True, *, weights: Any = None, **options: Any
    ) -> Model:
        """A new network. `weights`, or the older `pretrained=True`, loads ImageNet's.

        It maps images (N, 3, H, W) to scores (N, num_classes). Other keywords go to its class.
        """
        if weights is True or (pretrained and not weights):
            weights = "IMAGENET1K_V1"
        if not (weights := versions.verify(weights or None)):
            return make(*shape, **defaults | options)
        fixed = {"num_classes": 1000} | for_weights(weights)
        for key, value in fixed.items():
            if options.get(key, value) != value:
                raise ValueError(
                    f"{name}: {weights} needs {key}={value}, got {options[key]}. "
                    "Load the weights first, and then replace the layers that should differ."
                )
        model = make(*shape, **defaults | options | fixed)
        model.load_state_dict(weights.get_state_dict(progress))
        return model

    build.__module__ = make.__module__
    _BUILDERS[name], _WEIGHTS[name] = named(name, build), versions
    return build, versions


def _matching(patterns: Patterns) -> set[str]:
    patterns = [patterns] if isinstance(patterns, str) else patterns or ()
    return {name for pattern in patterns for name in fnmatch.filter(_BUILDERS, pattern)}


def list_models(
    module: ModuleType | None = None, include: Patterns = None, exclude: Patterns = None
) -> list[str]:
    """The names that `get_model` knows. `include` and `exclude` take patterns such as "vgg*"."""
    if module is not None and module.__name__ != __package__:
        return []
    return sorted(_matching(include or "*") - _matching(exclude))


def get_model_builder(name: str) -> Callable[..., Any]:
    """The function that builds the network of this name."""
    if name.lower() not in _BUILDERS:
        raise ValueError(f"There is no model {name!r}. The models are {list_models()}.")
    return _BUILDERS[name.lower()]


def get_model(name: str, **config: Any) -> Any:
    """Build a network by its name."""
    return get_model_builder(name)(**config)


def get_model_weights(name: str | Callable[..., Any]) -> Any:
    """The enum of a model's checkpoints, from its name or its builder."""
    return _WEIGHTS[get_model_builder(name if isinstance(name, str) else name.__name__).__name__]


def get_weight(name: str) -> WeightsEnum:
    """A checkpoint by its full name, such as "ResNet50_Weights.IMAGENET1K_V2"."""
    title, _, member = name.partition(".")
    for versions in _WEIGHTS.values():
        if versions.__name__ == title and member:
            return versions[member]
    raise ValueError(f"get_weight: expected a name like 'VGG16_Weights.DEFAULT', got {name!r}")
