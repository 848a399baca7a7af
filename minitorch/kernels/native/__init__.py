"""Kernels for plain memory on the CPU. Each drafts native steps, once for each key: see drafts.py."""
