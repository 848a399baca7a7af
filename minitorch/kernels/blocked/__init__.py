"""Kernels that leave blocked data blocked. Those that take a `plan` draft native steps."""
