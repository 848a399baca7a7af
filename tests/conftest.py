import pytest
from hypothesis import settings

from minitorch import _native

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(params=_native.supported_isas(), scope="module")
def isa(request):
    """Repeats a test on every instruction set that this CPU has."""
    before = _native.active_isa()
    _native.set_isa(request.param)
    yield request.param
    _native.set_isa(before)
