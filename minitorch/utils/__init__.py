"""Data loading, activation checkpointing and other tools. Each loads on first use."""
