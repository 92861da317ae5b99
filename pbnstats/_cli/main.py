"""Run a command, turning each warning and error into one line."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence

from . import commands, parser


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0, or 1 for bad input, 2 for bad arguments and 130 after Ctrl-C."""
    args = parser.build().parse_args(arguments)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default", UserWarning)
            getattr(commands, args.command)(args)
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        print("pbnstats: interrupted.", file=sys.stderr)
        sys.exit(130)
    except MemoryError:
        sys.exit("pbnstats: out of memory. Use fewer rows or columns.")
    except OSError as error:
        sys.exit(_line(f"{error.filename}: {error.strerror}." if error.filename else error))
    except (ValueError, TypeError, ImportError) as error:
        sys.exit(_line(error))
    for warning in caught:
        print(_line(f"warning: {warning.message}"), file=sys.stderr)


def _line(message: object) -> str:
    return f"pbnstats: {' '.join(str(message).split())}"
