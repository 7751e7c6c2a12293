"""From the columns of the runs to the inputs, with a remark on each choice that was made."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.columns import shortened
from bayes_emul.data.dependence import dependent_groups
from bayes_emul.data.derived import find_derived
from bayes_emul.data.errors import ModelWarning, warn
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.labels import drop_labels
from bayes_emul.data.laws import Categorical, JointLaw, Named, named_in

_LISTED = 8


def read_inputs(
    frame: pd.DataFrame, y: Floats, inputs: Mapping[Any, Any] | None, failed: pd.DataFrame
) -> tuple[InputSpace, list[str]]:
    """The inputs among the columns of `frame`, whose outputs are `y`, and remarks.

    `failed` has the rows of the runs that gave no output.
    """
    stated = set(named_in(inputs)) if isinstance(inputs, Mapping) else set()
    kept, remarks = drop_labels(frame, y, stated)
    derived = tuple(find_derived(kept, stated))
    for name, *sources in (relation.names for relation in derived):
        remarks.append(
            f"Column {name!r} follows from {', '.join(map(repr, sources))} in every run, and was "
            "left out. To keep it, state its law."
        )
        warn(remarks[-1], ModelWarning)
    space = InputSpace.from_runs(kept.drop(columns=[each.names[0] for each in derived]), inputs)
    joints = {
        names: law
        for names, law in space.joints.items()
        if names[0] in stated
        or not _is_cut_by_failures(law, frame[list(names)], failed[list(names)])
    }
    space = replace(space, joints=joints, columns=tuple(frame.columns), derived=derived)
    return space, [*remarks, *_law_remarks(space)]


def _is_cut_by_failures(law: JointLaw, finished: pd.DataFrame, failed: pd.DataFrame) -> bool:
    """Whether independent inputs look dependent only because the runs in some corner failed."""
    if failed.empty or law.total is not None or any(margin.discrete for margin in law.margins):
        return False
    design = pd.concat([finished, failed]).apply(pd.to_numeric, errors="coerce").dropna()
    return len(design) > len(finished) and not dependent_groups(design.to_numpy(float))


def _law_remarks(space: InputSpace) -> list[str]:
    """Whatever was taken from the runs, other than a plain range or equally likely levels."""
    remarks, single = [], []
    tied = {name for names in space.dependent for name in names}
    for j, name in enumerate(space.names):
        law = space.margin(j)
        plain = (isinstance(law, Named) and law.family == "uniform") or space.distinct[j] == 1
        plain |= isinstance(law, Categorical) and len(set(law.probabilities)) == 1
        if not (plain or space.declared[j] or name in tied):
            single.append(f"{name} ~ {space.describe(j)}")
    if single:
        remarks.append(
            f"Laws taken from the runs: {shortened(single, _LISTED)}. To overrule one, state it "
            "in inputs=."
        )
    for names, joint in space.dependent.items():
        if not space.declared[space.names.index(names[0])]:
            remarks.append(
                f"The runs show that {shortened(names, _LISTED)} are dependent, so results follow "
                f"{joint.describe()}. To overrule that, state their laws in inputs=."
            )
    return remarks
