"""Kernels for plain memory on the CPU. Each drafts steps, once for each key: see drafts.py."""
