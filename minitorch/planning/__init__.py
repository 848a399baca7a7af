"""What the gate asks Python at a key that it has not met: see planner.py."""
