"""The `minitorch` command."""

import argparse
from collections.abc import Sequence

from minitorch.cli import codegen, info, install, run


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand, and return the exit status."""
    parser = argparse.ArgumentParser(
        "minitorch", description="Train on CPUs, with PyTorch's API.", allow_abbrev=False
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    commands = {"run": run, "install-as-torch": install, "codegen": codegen, "info": info}
    for name, command in commands.items():
        subparser = subparsers.add_parser(
            name, help=command.__doc__, description=command.__doc__, allow_abbrev=False
        )
        command.add_arguments(subparser)
        subparser.set_defaults(main=command.main, error=subparser.error)
    options = parser.parse_args(argv)
    return options.main(options)
