"""Save and load emulators and posteriors."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bayes_emul.data.errors import DataError
from bayes_emul.io.storage.codec import Decoder, encode
from bayes_emul.io.storage.functions import FunctionSupply
from bayes_emul.io.storage.netcdf import damaged, read_netcdf, write_netcdf
from bayes_emul.io.storage.versions import upgrade

_Function = Callable[..., Any]


def save(fit: Any, path: str | os.PathLike[str], groups: Mapping[str, Any]) -> None:
    """Write an emulator or a posterior. An earlier file stays whole until the new one is."""
    manifest, arrays = encode(fit)
    write_netcdf(path, manifest, arrays, groups)


def load(
    path: str | os.PathLike[str],
    *,
    simulator: _Function | Mapping[str, _Function] | None = None,
    constraints: Sequence[_Function] = (),
) -> Any:
    """Read the emulator or posterior that `save` wrote.

    Files hold no code. A posterior of a function loads without it, and asks for it when a
    prediction needs it: then give `simulator`, the function or one for each experiment's name.
    To extend a run that had functions as `constraints`, give those too, in their order.
    """
    version, manifest, arrays = read_netcdf(path)
    functions = FunctionSupply(simulator, constraints)
    try:
        fit = Decoder(upgrade(manifest, version), arrays, functions.supply).root()
    except DataError:
        raise
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise damaged(path) from error
    functions.check_all_used()
    return fit
