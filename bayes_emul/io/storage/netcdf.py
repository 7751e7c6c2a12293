"""The netCDF file: ArviZ's groups, and at the root the manifest and arrays that `load` reads."""

import hashlib
import io
import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from bayes_emul import __version__
from bayes_emul.data.atomic import atomic_file
from bayes_emul.data.errors import DataError
from bayes_emul.io.storage.codec import Bytes, Node
from bayes_emul.io.storage.versions import FORMAT_VERSION, software

if TYPE_CHECKING:
    import xarray as xr

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_Path = str | os.PathLike[str]


def write_netcdf(
    path: _Path, manifest: list[Node], arrays: Bytes, groups: Mapping[str, "xr.Dataset"]
) -> None:
    """Write the file atomically."""
    import xarray as xr

    text = np.frombuffer(json.dumps(manifest, separators=(",", ":")).encode(), np.uint8)
    root = xr.Dataset(
        {"manifest": ("manifest_byte", text), "arrays": ("array_byte", arrays)},
        attrs={
            "bayes_emul_format": FORMAT_VERSION,
            "software": software(),
            "sha256": _checksum(text, arrays),
        },
    )
    tree = xr.DataTree.from_dict({"/": root} | {k: _legal(data) for k, data in groups.items()})
    # Built in memory, because HDF5 does not recover from a write that fails.
    image = io.BytesIO()
    tree.to_netcdf(image, engine="h5netcdf")
    with atomic_file(path) as file:
        file.write(image.getbuffer())


def read_netcdf(path: _Path) -> tuple[int, list[Node], Bytes]:
    """The format's version, the manifest and the arrays' bytes."""
    with open(path, "rb") as stream:
        if not _SIGNATURE.startswith(stream.read(len(_SIGNATURE))):
            raise _foreign(path)
        try:
            with h5py.File(stream) as file:
                version = _version(file.attrs, path)
                text, arrays = file["manifest"][:], file["arrays"][:]
                intact = file.attrs["sha256"] == _checksum(text, arrays)
        except (OSError, KeyError, RuntimeError) as error:
            raise damaged(path) from error
    if not intact:
        raise damaged(path)
    return version, json.loads(text.tobytes()), arrays


def saved_by(path: _Path) -> str:
    """The software that wrote a file."""
    with h5py.File(path) as file:
        return str(file.attrs["software"])


def damaged(path: _Path) -> DataError:
    """The error for a file that is ours but not whole."""
    return DataError(f"{path} is truncated or damaged. Copy it again from its source, or refit.")


def _foreign(path: _Path) -> DataError:
    return DataError(f"{path} is not a fit saved by bayes_emul. Give a file that save() wrote.")


def _version(attributes: Mapping[str, Any], path: _Path) -> int:
    if "bayes_emul_format" not in attributes:
        raise _foreign(path)
    version = int(np.ravel(attributes["bayes_emul_format"])[0])
    if version > FORMAT_VERSION:
        raise DataError(
            f"{path} is in format {version}, from a newer bayes_emul; this one ({__version__}) "
            f"reads up to format {FORMAT_VERSION}. Upgrade bayes_emul."
        )
    return version


def _checksum(text: Bytes, arrays: Bytes) -> str:
    digest = hashlib.sha256(text.data)
    digest.update(arrays.data)
    return digest.hexdigest()


def _legal(data: "xr.Dataset") -> "xr.Dataset":
    """In netCDF a slash or a lone dot is a path, so ArviZ's copy of such a name is respelled."""
    names = {str(name) for name in (*data.variables, *data.dims)}
    legal = {name: name.replace("/", "\N{DIVISION SLASH}") for name in names}
    legal |= dict.fromkeys(names & {"", "."}, "(unnamed)")
    data = data.rename({old: new for old, new in legal.items() if old != new})
    mixed = {name: axis.astype(str) for name, axis in data.coords.items() if axis.dtype == object}
    return data.assign_coords(mixed)
