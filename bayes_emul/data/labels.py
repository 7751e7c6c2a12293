"""Columns that only number or label the runs, and so are no inputs."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.columns import is_text
from bayes_emul.data.errors import DataError, ModelWarning, warn
from bayes_emul.data.times import TimeScale

_RUN = (
    r"run|job|case|sample|sim|simulation|trial|test|eval|evaluation|exp|experiment|design|point"
    r"|row|record|file|task|member|realization|realisation|scenario|obs|observation|serial"
)
_NUMBER = r"id|no|nr|num|number|index|idx|name|label|#"
_LABEL_NAME = re.compile(rf"({_RUN})({_NUMBER})?|id|no|nr|index|idx|#|unnamed\d+|level0|")
# A run's number has these names, but so may an input: the trials of a learner, a row of turbines.
_AMBIGUOUS_NAMES = {"trial", "sample", "index", "test", "point", "row", "case", "record", "member"}
_STATUSES = ("ok", "crashed", "timed out", "bad output")  # as `run` writes them
_FEWEST_LABELS = 5
_EVIDENT = 0.01


def _is_label_name(name: str) -> bool:
    """Whether the name is one that people give to a run's number, such as `Run no.`."""
    return bool(_LABEL_NAME.fullmatch(re.sub(r"[^\w#]|_", "", name.casefold())))


def drop_labels(
    frame: pd.DataFrame, y: Floats, stated: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The inputs without the runs' labels, and remarks. A column with a stated law always stays."""
    # A column that is all that varies is the input, whatever its name.
    several = (frame.nunique() > 1).sum() > 1
    candidates = [name for name in frame.columns if several or name == "status"]
    labels = [name for name in candidates if name not in stated and _is_label(frame, name)]
    ambiguous = [name for name in labels if _may_be_an_input(frame, name, y)]
    labels = [name for name in labels if name not in ambiguous]
    # Dakota follows each run's number with the name of the interface that made it.
    dakota = list(frame.columns[:2]) == ["%eval_id", "interface"] and "interface" not in stated
    if dakota and frame["interface"].nunique() == 1:
        labels.append("interface")
    kept = frame.drop(columns=labels)
    if not any(column.nunique() > 1 for _, column in kept.items()):
        return frame, []
    remarks = [
        f"Column {name!r} only labels the runs, and was left out. To keep it, state its law."
        for name in labels
    ]
    for name in (name for name in kept.columns if name in candidates and name not in stated):
        if name in ambiguous:
            reason = "is named like a run's number, but seems to have an effect"
        elif _counts_rows(kept[name]) and _seems_idle(kept, name, y):
            reason = "counts the rows, and shows no clear effect"
        else:
            continue
        remarks.append(
            f"Column {name!r} {reason}. It was kept as an input: leave it out if it only numbers "
            "the runs, or else state its range."
        )
        warn(remarks[-1], ModelWarning)
    return kept, remarks


def _is_label(frame: pd.DataFrame, name: str) -> bool:
    column, named = frame[name], _is_label_name(name)
    if column.dtype.kind == "O" and not is_text(column):
        column = pd.to_numeric(column, errors="coerce")
    if column.dtype.kind in "iuf":
        whole = named and bool((column.dropna() % 1 == 0).all())
        return whole and (column.dropna().is_unique or _renames_an_input(frame, name))
    if not is_text(column) or column.count() < len(column) / 2:
        return False
    if name == "status" and column.dropna().isin(_STATUSES).all():
        return True
    if not column.dropna().is_unique:
        return named and _renames_an_input(frame, name)
    if TimeScale.of(column, "the runs"):
        return False
    if not named and all(re.match(r"[-+]?\.?\d", str(cell)) for cell in column.dropna()):
        raise DataError(
            f"Column {name!r} of the runs has different text in every row, such as "
            f"{column.dropna().iloc[0]!r}. Write it as plain numbers or as year-month-day if it "
            "is an input, or else leave it out."
        )
    return True  # Nothing can be learned of levels that are each seen once.


def _renames_an_input(frame: pd.DataFrame, name: str) -> bool:
    """Whether a label that a run's rows share tells no more than some other column does."""
    count = frame[name].nunique()
    return count >= _FEWEST_LABELS and any(
        frame[other].nunique() == count == len(frame[[name, other]].drop_duplicates())
        for other in frame.select_dtypes("number").columns
        if not _is_label_name(other)
    )


def _may_be_an_input(frame: pd.DataFrame, name: str, y: Floats) -> bool:
    column = frame[name]
    numeric = column.dtype.kind in "iuf" and column.is_unique and not column.hasnans
    return name.casefold() in _AMBIGUOUS_NAMES and numeric and not _seems_idle(frame, name, y)


def _counts_rows(column: pd.Series) -> bool:
    if column.dtype.kind not in "iuf" or column.hasnans:
        return False
    return column.iloc[0] in (0, 1) and bool((np.diff(column.to_numpy(float)) == 1).all())


def _seems_idle(frame: pd.DataFrame, name: str, y: Floats) -> bool:
    """Whether a quadratic in the column adds nothing to quadratics in the others, by an F test.

    The test can miss a real effect, which is why such a column is named but never dropped.
    """
    others = frame.drop(columns=name).select_dtypes("number", "timedelta").dropna(axis="columns")
    others = others[[key for key in others if 0 < np.ptp(others[key].to_numpy(float)) < np.inf]]
    both = pd.concat([others, frame[name]], axis="columns").astype(float)
    z = ((both - both.mean()) / both.std()).to_numpy()
    terms = np.column_stack([np.ones(len(z)), np.stack([z, z**2], axis=2).reshape(len(z), -1)])
    spare = len(z) - terms.shape[1]
    if spare < 1:
        return True
    without, within = (
        np.sum((y - part @ np.linalg.lstsq(part, y)[0]) ** 2, axis=0)
        for part in (terms[:, :-2], terms)
    )
    rounding = 1e-20 * np.sum(y**2, axis=0) + np.finfo(float).tiny
    ratios = np.maximum(without - within, 0) / 2 / ((within + rounding) / spare)
    return bool(fdtrc(2, spare, ratios).min() > _EVIDENT / y.shape[1])
