"""What the table names under `check`: each takes an op's arguments, and raises before a kernel runs."""
