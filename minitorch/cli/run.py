"""Run a PyTorch script on minitorch."""

import argparse
import builtins
import code
import os
import pkgutil
import runpy
import site
import sys
from importlib.machinery import BuiltinImporter, SourceFileLoader
from pathlib import Path
from types import ModuleType

from minitorch.compat import aliases, standin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "minitorch run [-n N] [SCRIPT | -m MODULE | -c CODE | -] [ARGS ...]"
    parser.add_argument("-n", type=int, help="start N ranks under MPI")
    kind = parser.add_mutually_exclusive_group()
    for flag, what in {"-m": "a module", "-c": "a string of code"}.items():
        about = f"run {what}, as `python {flag}` does"
        kind.add_argument(flag, dest="kind", action="store_const", const=flag, help=about)
    parser.add_argument(
        "argv",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT",
        help="the program, then its arguments; with none, standard input or a prompt",
    )


def main(options: argparse.Namespace) -> int:
    argv = options.argv[1:] if options.argv[:1] == ["--"] else options.argv
    if options.kind and not argv:
        options.error(f"{options.kind} needs an argument")
    kind = options.kind or ("input" if argv[:1] in ([], ["-"]) else "script")
    if kind == "script" and not os.access(argv[0], os.R_OK):
        options.error(f"can't open file {os.path.abspath(argv[0])!r}")
    if options.n is not None:
        if options.n < 1:
            options.error(f"-n needs at least one rank, got {options.n}")
        if kind == "input":
            options.error("-n needs a script, -m or -c")
        from minitorch.distributed.launch import run_ranks

        one_rank = [sys.executable, "-m", "minitorch", "run", *filter(None, [options.kind]), *argv]
        return run_ranks(options.n, one_rank)

    _leave_own_folder()
    standin.in_this_process()
    standin.in_child_processes()
    sys.argv = argv or [""]
    sys.modules["__main__"] = module = ModuleType("__main__")
    vars(module).update(__builtins__=builtins)
    if sys.version_info < (3, 14):
        module.__annotations__ = {}
    try:
        if kind == "-m":
            _run_module(argv[0])
        elif kind == "-c":
            _run_code(argv[0], module)
        elif kind == "input":
            _run_input(module)
        else:
            _run_path(os.path.abspath(argv[0]), module)
    except SystemExit:
        raise
    except BaseException as error:
        _hide_own_frames(error)
        raise
    return 0


def _leave_own_folder() -> None:
    """The first entry of the path belongs to the program, not to this command."""
    if sys.flags.safe_path:
        return
    folder = sys.path.pop(0)
    if Path(folder) == Path(__file__).parents[2]:  # a checkout, which workers too must find
        sys.path.append(folder)


def _enter_folder(folder: str) -> None:
    if not sys.flags.safe_path:
        sys.path.insert(0, folder)


def _run_module(name: str) -> None:
    _enter_folder(os.getcwd())
    sys.argv[0] = "-m"  # until the module is found
    _as_main(aliases.real_name(name))


def _run_code(source: str, module: ModuleType) -> None:
    _enter_folder("")
    sys.argv[0] = "-c"
    vars(module).update(__loader__=BuiltinImporter)
    exec(compile(source, "<string>", "exec", dont_inherit=True), vars(module))


def _run_input(module: ModuleType) -> None:
    _enter_folder("")
    vars(module).update(__loader__=BuiltinImporter)
    if sys.stdin.isatty():
        site.enablerlcompleter()
        sys.__interactivehook__()  # history and completion
        banner = f"Python {sys.version.split()[0]}, where torch is minitorch"
        code.interact(banner, local=vars(module), exitmsg="")
    else:
        vars(module).update(__file__="<stdin>", __cached__=None)
        exec(compile(sys.stdin.buffer.read(), "<stdin>", "exec", dont_inherit=True), vars(module))


def _run_path(path: str, module: ModuleType) -> None:
    if pkgutil.get_importer(path):  # a folder or a zip file with a __main__.py
        sys.path.insert(0, path)
        _as_main("__main__", alter_argv=False)
        return
    _enter_folder(os.path.dirname(os.path.realpath(path)))
    loader = SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __cached__=None, __loader__=loader)
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(module))


# What `python -m` calls. The public `run_module` takes `__main__` away again when it returns,
# while threads and exit handlers may still need it.
_as_main = vars(runpy)["_run_module_as_main"]


def _hide_own_frames(error: BaseException) -> None:
    """Python will report `error` and choose the status. Start its traceback at the program."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    report = sys.excepthook
    sys.excepthook = lambda kind, value, _: report(kind, value.with_traceback(frames), frames)
