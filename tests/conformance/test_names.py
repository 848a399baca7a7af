from conformance.names import NAMES, look_up

import minitorch


def test_every_promised_name_exists():
    assert [name for name in NAMES if look_up(minitorch, name) is None] == []
