"""A pytest plugin that shortens the property tests, for an emulated CPU."""

from hypothesis import Phase, settings

MOST_EXAMPLES = 10


def pytest_collection_modifyitems(items):
    for item in items:
        # A profile would give way to each test's own max_examples.
        if own := getattr(item.obj, "_hypothesis_internal_use_settings", None):
            count = min(own.max_examples, MOST_EXAMPLES)
            # No explicit examples, which are the largest shapes, and no shrinking.
            shorter = settings(own, max_examples=count, phases=[Phase.generate])
            item.obj._hypothesis_internal_use_settings = shorter
