"""Serves localstripe on loopback, with its state in memory.

Its own command listens on every interface, and keeps its state in one file that all runs share.
"""

import sys

from aiohttp import web
from localstripe.resources import Store  # type: ignore[import-untyped]
from localstripe.server import app  # type: ignore[import-untyped]


def keep_in_memory(_store: object) -> None:
    """Stands in for writing the state to disk."""


def main(port: int) -> None:
    Store.dump_to_disk = keep_in_memory
    web.run_app(app, host="127.0.0.1", port=port, print=None)


if __name__ == "__main__":
    main(int(sys.argv[1]))
