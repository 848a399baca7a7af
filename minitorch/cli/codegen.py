"""Turn a table of ops into a Python module, or check or list a table."""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table", nargs="?", type=Path, metavar="TABLE.yaml", help="by default, the built-in table"
    )
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("-o", "--output", type=Path, metavar="MODULE.py", help="write the ops here")
    action.add_argument("--check", action="store_true", help="only validate the table")
    action.add_argument(
        "--list", action="store_true", help="print each op, with its backends and what it does"
    )


def main(options: argparse.Namespace) -> int:
    from minitorch import codegen
    from minitorch.serialization.atomic import replacing

    if options.output and not options.table:
        options.error("-o needs a table")
    table = options.table or codegen.BUILT_IN_TABLE
    if options.output and options.output.resolve() == table.resolve():
        options.error(f"-o would overwrite the table {table}")
    try:
        if options.output:
            source = codegen.user_module(table)
            with replacing(options.output) as file:
                file.write(source.encode())
        elif options.list:
            print(codegen.listing(codegen.load(table)))
        else:
            print(f"{table}: {len(codegen.load(table))} ops, no mistakes")
    except (codegen.TableError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0
