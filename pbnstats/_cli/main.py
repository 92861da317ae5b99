"""The command's entry point, which prints each warning and error as one line."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence

from . import commands, parser
from .messages import reworded

#: The shell's status for a process that Ctrl-C ended: 128 plus the number of SIGINT.
_INTERRUPTED_STATUS = 130


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. Exit status: 0, or 1 for bad input, 2 for bad arguments, 130 for Ctrl-C."""
    args = parser.build().parse_args(
        parser.joined_ranges(sys.argv[1:] if arguments is None else arguments)
    )
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default", UserWarning)
            run_command = getattr(commands, args.command)
            run_command(args)
    except BrokenPipeError:  # the reader, such as head, has closed the pipe
        # Python flushes standard output at exit, which would fail again.
        devnull = os.open(os.devnull, os.O_WRONLY)
        os.dup2(devnull, sys.stdout.fileno())
    except KeyboardInterrupt:
        print("pbnstats: interrupted.", file=sys.stderr)
        sys.exit(_INTERRUPTED_STATUS)
    except MemoryError:
        sys.exit("pbnstats: out of memory. Use fewer rows or columns.")
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else error
        sys.exit(_one_line(message))
    except (ValueError, TypeError, ImportError) as error:
        sys.exit(_one_line(reworded(str(error), args)))
    for warning in caught:
        print(_one_line(f"warning: {reworded(str(warning.message), args)}"), file=sys.stderr)


def _one_line(message: object) -> str:
    return f"pbnstats: {' '.join(str(message).split())}"
