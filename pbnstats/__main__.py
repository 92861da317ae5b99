"""The command line: ``python -m pbnstats``."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path


def _main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="pbnstats")
    about = "Regenerate Tables 1-7 and Figure 1 of Watanabe and Matsui, beside the published ones."
    command = parser.add_subparsers(required=True, dest="command").add_parser(
        "replicate", help=about, description=about
    )
    command.add_argument(
        "--out",
        type=Path,
        default=Path("replication"),
        help="the folder for tables.md and figure1.png (default: %(default)s)",
    )
    command.add_argument(
        "--wireless", type=Path, help="wifi_localization.txt or its folder (default: download it)"
    )
    command.add_argument("--n-jobs", type=int, default=-1, help="processes (default: every core)")
    args = parser.parse_args(arguments)

    from ._paper.replicate import replicate

    try:
        replicate(args.out, args.wireless, args.n_jobs)
    except (OSError, ValueError) as error:
        sys.exit(f"pbnstats: {error}")


if __name__ == "__main__":
    _main()
