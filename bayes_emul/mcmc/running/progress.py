"""Progress bars on stderr."""

import sys
import warnings
from typing import Any

_FORMAT = "{desc} {percentage:3.0f}%|{bar:24}| {elapsed}, {remaining} left"


def progress_bar(total: int, label: str, show: bool | None) -> Any:
    """A tqdm bar. With `show=None` it appears only where somebody is watching."""
    with warnings.catch_warnings():
        # Without ipywidgets, tqdm warns and then draws a text bar, which serves as well.
        warnings.filterwarnings("ignore", message="IProgress not found")
        from tqdm.auto import tqdm

    if show is None:
        show = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(total=total, desc=label, disable=not show, leave=False, bar_format=_FORMAT)
