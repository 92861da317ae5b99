"""``python -m pbnstats``, which is the ``pbnstats`` command."""

from ._cli.main import main

if __name__ == "__main__":
    main()
