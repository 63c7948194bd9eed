"""Progress of long work: a bar on a terminal, plain log lines elsewhere."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

Item = TypeVar("Item")
SECONDS_BETWEEN_LINES = 10.0

log = logging.getLogger("techrep")


def track(items: Iterable[Item], *, total: int, description: str) -> Iterator[Item]:
    """Yield the items, and report how many are done and the time left."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich.console import Console
        from rich.progress import track as with_bar

        yield from with_bar(items, description=description, total=total, console=Console(stderr=True))
        return
    last_line = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        now = time.monotonic()
        if done == 1:
            # The first item also pays for starting up, so the pace is taken from here.
            start = now
        elif now - last_line >= SECONDS_BETWEEN_LINES or done == total:
            left = timedelta(seconds=round((now - start) / (done - 1) * (total - done)))
            log.info("%s: %d of %d done, %s left", description, done, total, left)
            last_line = now
