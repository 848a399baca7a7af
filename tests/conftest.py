import multiprocessing
import sys

import pytest
from hypothesis import settings

from minitorch import _native

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

if sys.platform == "linux" and sys.version_info >= (3, 14):
    multiprocessing.set_start_method("fork", force=True)  # the tests' datasets do not pickle


@pytest.fixture(params=_native.supported_isas(), scope="module")
def isa(request):
    """Repeats a test on every instruction set that this CPU has."""
    before = _native.active_isa()
    _native.set_isa(request.param)
    yield request.param
    _native.set_isa(before)
