"""The command line's grammar, and what its words refer to."""

import argparse
import os
from pathlib import Path
from typing import NoReturn

from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import Choice, parse_choice
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, parse_dims, parse_setting, parse_shape
from tilescope.kernels.source.find import tidy
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.saved import MAX_FILE_BYTES, SUFFIXES, headers_of, text_of
from tilescope.kernels.system.files import read_limited
from tilescope.viz.lessons import LESSONS

ALL = "all"  # in place of a kernel's name, for `tune`


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refusal(f"{message}. See `{self.prog} --help`.")


def parser() -> Parser:
    top = Parser(
        prog="tilescope",
        description="See how a GPU multiplies matrices. With no command, starts the app.",
    )
    commands = top.add_subparsers(dest="command", required=True)
    kernel_help = f"{', '.join(KERNELS)}, or FILE[:FUNCTION] ({', '.join(SUFFIXES)})"

    serve = commands.add_parser("serve", help="start the app (the default)")
    serve.add_argument("--port", type=int, help="default: 8501, or the next free one")
    serve.add_argument("--host", default="127.0.0.1", help="0.0.0.0 lets a class join")
    serve.add_argument(
        "--allow-custom-kernels",
        action="store_true",
        help="let viewers time pasted kernels on this GPU",
    )

    serve.add_argument(
        "--lesson",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="add your own lesson to the list; a reload shows edits",
    )

    trace = commands.add_parser(
        "trace", help="run a kernel on the CPU: its result, counts and mistakes"
    )
    trace.add_argument("kernel", help=kernel_help)
    trace.add_argument(
        "--sweep", action="store_true", help="look for the smallest awkward shape that breaks it"
    )

    check = commands.add_parser("check", help="give a verdict on each of many files")
    check.add_argument("paths", nargs="+", metavar="PATH", help="files and folders")
    check.add_argument("--csv", type=Path, metavar="FILE", help="also write the rows there")
    check.add_argument("--html", type=Path, metavar="FILE", help="a report that plays each failure")
    check.add_argument("--sweep", action="store_true", help="accepted, but always done")

    bench = commands.add_parser("bench", help="time kernels on the GPU, or show recorded times")
    bench.add_argument("kernel", nargs="?", help=f"{kernel_help}; default: every built-in kernel")

    explain = commands.add_parser("explain", help="model a time and say why, with no GPU")
    explain.add_argument("kernel", nargs="?", help=f"{kernel_help}; default: the best choices")

    tune = commands.add_parser("tune", help="search a kernel's settings for the fastest")
    tune.add_argument(
        "kernel",
        nargs="?",
        default="pipelined",
        help=f"default: pipelined; `{ALL}` searches across the float32 kernels",
    )
    tune.add_argument(
        "--budget", type=float, metavar="SECONDS", help=f"default: 120, or 30 for `{ALL}`"
    )
    tune.add_argument(
        "--out", type=Path, metavar="FILE", help="also add every time to this recording"
    )

    record = commands.add_parser(
        "record", help="time what the pages offer, and add it to a recording"
    )
    record.add_argument(
        "--quick", action="store_true", help="only what the lessons and the opening views show"
    )

    export = commands.add_parser(
        "export", help="write a lesson as one HTML file, or as a .toml file to edit"
    )
    export.add_argument("lesson", help=f"{', '.join(LESSONS)}, all, or your own FILE.toml")

    for command in (record, export):
        command.add_argument("--out", type=Path, metavar="FILE", required=True)
    for command in (serve, bench, explain, export):
        command.add_argument(
            "--recording",
            type=Path,
            metavar="FILE",
            help="use these times in place of the GPU's or the shipped ones",
        )
    for command in (trace, check, bench, explain, tune):
        command.add_argument(
            "--shape", type=parse_shape, required=command is not check, metavar="MxNxK"
        )
        command.add_argument("--json", action="store_true")
    for command in (trace, check, bench, explain):
        command.add_argument(
            "--set", type=parse_setting, action="append", default=[], metavar="NAME=VALUE"
        )
        command.add_argument(
            "--block", type=lambda text: parse_dims(text, "block"), metavar="XxY", help="for a file"
        )
        command.add_argument(
            "--grid", type=lambda text: parse_dims(text, "grid"), metavar="XxY", help="for a file"
        )
        command.add_argument(
            "--shared-bytes",
            type=int,
            default=0,
            metavar="N",
            help="for a file: dynamic shared memory",
        )
    return top


def subject(args: argparse.Namespace) -> Choice | Job | None:
    """A built-in kernel, or the one in a user's file."""
    if args.kernel is None:
        if args.set or args.block or args.grid or args.shared_bytes:
            raise Refusal("Name the kernel that these settings are for.")
        return None
    path, function = split_function(args.kernel)
    if path in KERNELS or not (path.lower().endswith(SUFFIXES) or os.path.isfile(path)):
        choice = parse_choice(args.kernel, args.shape, args.set)
        if args.block or args.grid or args.shared_bytes:
            raise Refusal(
                "--block, --grid and --shared-bytes are for a file; a built-in kernel takes --set."
            )
        choice.check()
        return choice
    return job_in(path, function, args, args.shape)


def split_function(written: str) -> tuple[str, str | None]:
    path, colon, function = written.rpartition(":")
    return (
        (path, function) if colon and function.replace(".", "_").isidentifier() else (written, None)
    )


def job_in(path: str, function: str | None, args: argparse.Namespace, shape: Shape) -> Job:
    text = text_of(path, read_limited(Path(path), MAX_FILE_BYTES))
    tidy(text)  # refuses a huge text before anything searches it
    launch = args.block, args.grid, args.shared_bytes, tuple(args.set)
    return Job(text, shape, function, *launch, headers_of(Path(path), text))
