"""Two tiny distributions, `torch` and `torchvision`. Each module replaces itself with ours.

`minitorch run` puts this folder on the path, and `minitorch install-as-torch` installs its files.
"""
