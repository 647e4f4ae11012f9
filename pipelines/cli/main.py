"""The command's entry point."""

import atexit
import gc
import logging
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from threading import Event
from typing import NoReturn

from heavyhitters.pipelines.plan.command import Plan
from heavyhitters.pipelines.plan.errors import JobError
from heavyhitters.pipelines.plan.units import SECOND

from . import process
from .arguments import parse
from .messages import say

_INTERRUPTED = 130


def main() -> NoReturn:
    gc.disable()  # Importing Beam makes many objects and no garbage.
    status = run(sys.argv[1:])
    with suppress(OSError):
        sys.stdout.flush()
    atexit._run_exitfuncs()  # Among them, Beam stops any job server that it started.
    # Tearing down Beam and LLVM takes longer than a small job, and a reader may be blocked.
    os._exit(status)


def run(arguments: Sequence[str]) -> int:
    """Runs the command and gives its exit status."""
    verbose = "--verbose" in arguments
    _set_up_logging(verbose)  # Parsing may import Beam, which logs as it loads.
    try:
        _run(*parse(arguments))
    except JobError as error:
        if verbose:
            traceback.print_exception(error)
        say(f"heavyhitters: {error}")
        return error.status
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _run(plan: Plan, beam_arguments: list[str]) -> None:
    from heavyhitters.pipelines.run.launch import launch

    from .console import Console

    process.collect_seldom()
    process.reuse_memory()
    if not plan.input.is_stream:
        process.end_stages_promptly()
    if sys.stderr.isatty():  # Only a person who is waiting needs to know why.
        _announce_compiling()
    is_stream, output = plan.input.is_stream, plan.output
    with Console() as console:
        _handle_signals(console.stopping, is_stream or plan.command == "serve")
        if plan.command == "serve":
            from heavyhitters.pipelines.run.serve import serve_folder

            serve_folder(plan, beam_arguments, console)
            return
        redraws = console.style.terminal and not output.output and output.kind(is_stream) == "table"
        if is_stream and redraws and not plan.windowing.early:
            plan = replace(plan, windowing=replace(plan.windowing, early=SECOND))
        has_ended = launch(plan, beam_arguments, console)
    if not console.pipe_closed:
        for example in () if is_stream else console.counts.examples:
            say(f"rejected: {example}")
        say(str(console.counts) if has_ended else "the job was submitted")


def _set_up_logging(verbose: bool) -> None:
    logging.basicConfig(level=logging.INFO)
    if not verbose:
        logging.disable()
        warnings.simplefilter("ignore")
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")


def _handle_signals(stopping: Event, is_stream: bool) -> None:
    """The first signal lets a stream report its open windows. A second ends it at once."""

    def handle(*_: object) -> None:
        hurry = stopping.is_set() or not is_stream
        stopping.set()
        if hurry:
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)


def _announce_compiling() -> None:
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                self.said = True
                say("compiling kernels for this machine; later runs will not need to")

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Announcer())
