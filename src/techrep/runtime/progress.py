"""Progress of long work: a bar in a terminal or notebook, plain log lines elsewhere."""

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
    if _is_watched() and log.level <= logging.INFO:
        yield from _with_bar(items, total, description)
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


def _is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def _with_bar(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    from tqdm import tqdm

    class Bar(tqdm):
        # Its watchdog is a thread, and workers are forked while the bar shows.
        monitor_interval = 0

    with Bar(total=total, desc=description, bar_format="{l_bar}{bar}| {n}/{total}, {remaining} left") as bar:
        for item in items:
            if not bar.n:
                # The first item also pays for compiling, so the clock starts after it.
                bar.reset()
                bar.n = bar.last_print_n = bar.initial = 1
                bar.refresh()
            else:
                bar.update()
            yield item
