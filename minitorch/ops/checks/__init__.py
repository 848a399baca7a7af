"""The table's `check` functions. Each takes an op's arguments, and raises before its kernel."""
