import pytest
import torch

import minitorch


@pytest.fixture(
    params=[(minitorch, torch), (torch, minitorch), (minitorch, minitorch)],
    ids=["to_pytorch", "from_pytorch", "within"],
)
def libs(request):
    """The library that writes, and the one that reads."""
    return request.param
