"""The opaque layout: the few ops with rules of their own, and the way that all others run."""
