"""Long stages of work say what they are doing, through the logger `bayes_emul`."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

LOGGER = logging.getLogger("bayes_emul")
QUIET_SECONDS = 2.0


@contextmanager
def stage(description: str) -> Iterator[None]:
    """Log `description` if the work is still going on after a moment."""
    timer = threading.Timer(QUIET_SECONDS, LOGGER.info, [description])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
