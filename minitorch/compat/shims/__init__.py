"""`minitorch run` puts this folder on the path of child processes. Each module here replaces
itself with ours as it is imported."""
