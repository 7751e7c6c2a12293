"""The netCDF file: the fit under `/fit`, which is what `load` reads, and ArviZ's groups."""

import io
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from bayes_emul import __version__
from bayes_emul.data.atomic import atomic_file
from bayes_emul.data.errors import DataError
from bayes_emul.io.storage.groups import ROOT, Group, from_groups, to_groups
from bayes_emul.io.storage.schema import Record
from bayes_emul.io.storage.version1 import read_version1
from bayes_emul.io.storage.versions import FORMAT_VERSION, software

if TYPE_CHECKING:
    import xarray as xr

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_COMPRESSED_BYTES = 8_000
"""Below this, the index of a compressed array takes more room than compression saves."""
_COMPRESSION = {"compression": "gzip", "compression_opts": 4, "shuffle": True}
_Path = str | os.PathLike[str]


def write_netcdf(path: _Path, record: Record, arviz: Mapping[str, xr.Dataset]) -> None:
    """Write the file atomically."""
    import h5netcdf
    import xarray as xr

    root = xr.Dataset(attrs={"bayes_emul_format": FORMAT_VERSION, "software": software()})
    legal = {f"/{name}": _legal(data) for name, data in arviz.items()}
    encoding = {
        group: {name: _compression(v.values) for name, v in data.data_vars.items()}
        for group, data in legal.items()
    }
    # Built in memory, because HDF5 does not recover from a write that fails.
    image = io.BytesIO()
    xr.DataTree.from_dict({"/": root} | legal).to_netcdf(
        image, engine="h5netcdf", encoding=encoding
    )
    with h5netcdf.File(image, "a") as file:
        for name, group in to_groups(record).items():
            _write_group(file.create_group(name), group)
    with atomic_file(path) as file:
        file.write(image.getbuffer())


def _write_group(target: Any, group: Group) -> None:
    target.attrs.update(kind=group.kind, fields=group.text, sha256=group.checksum())
    target.dimensions = {
        axis: size
        for name, array in group.arrays.items()
        for axis, size in zip(group.axes[name], array.shape, strict=True)
    }
    for name, array in group.arrays.items():
        data = array.view(np.int8) if array.dtype == bool else array
        variable = target.create_variable(name, group.axes[name], data=data, **_compression(data))
        if array.dtype == bool:  # netCDF has no such type, and this is xarray's convention.
            variable.attrs["dtype"] = "bool"


def _compression(array: np.ndarray) -> dict[str, Any]:
    worthwhile = array.dtype.kind in "biuf" and array.nbytes >= _COMPRESSED_BYTES
    return dict(_COMPRESSION) if worthwhile else {}


def read_netcdf(path: _Path) -> Record:
    """The fit in a file of any version, as the present version would hold it."""
    with open(path, "rb") as stream:
        if not _SIGNATURE.startswith(stream.read(len(_SIGNATURE))):
            raise _foreign(path)
        try:
            with h5py.File(stream) as file:
                if _version(file.attrs, path) == 1:
                    return read_version1(file)
                return from_groups(_read_groups(file[ROOT]))
        except DataError:
            raise
        except (OSError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise damaged(path) from error


def _read_groups(source: h5py.Group) -> dict[str, Group]:
    group = Group(source.attrs["kind"], source.attrs["fields"])
    groups = {source.name: group}
    for name, item in source.items():
        if isinstance(item, h5py.Group):
            groups |= _read_groups(item)
        elif not item.is_scale:
            dtype = bool if "dtype" in item.attrs else item.dtype.newbyteorder("=")
            group.arrays[name] = item[()].astype(dtype, copy=False)
    if group.checksum() != source.attrs["sha256"]:
        raise ValueError(f"The checksum of {source.name} is wrong.")
    return groups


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


def _legal(data: xr.Dataset) -> xr.Dataset:
    """In netCDF a slash or a lone dot is a path, so ArviZ's copy of such a name is respelled."""
    names = {str(name) for name in (*data.variables, *data.dims)}
    legal = {name: name.replace("/", "\N{DIVISION SLASH}") for name in names}
    legal |= dict.fromkeys(names & {"", "."}, "(unnamed)")
    data = data.rename({old: new for old, new in legal.items() if old != new})
    mixed = {name: axis.astype(str) for name, axis in data.coords.items() if axis.dtype == object}
    return data.assign_coords(mixed)
