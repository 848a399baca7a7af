"""The old name of `hub.load_state_dict_from_url`, which many model files import."""

from minitorch.hub import load_state_dict_from_url as load_url

__all__ = ["load_url"]
