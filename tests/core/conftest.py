import pytest

from minitorch import _native


@pytest.fixture(autouse=True)
def cold_cache():
    """Each test starts with no plans, and may change how many are kept."""
    capacity = _native.core.set_plan_capacity(1)
    _native.core.set_plan_capacity(capacity)
    _native.core.forget_plans()
    yield
    _native.core.set_plan_capacity(capacity)
