"""The order in which measurements were made, along which their errors may be correlated."""

from dataclasses import dataclass

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.statement.design import number_rows
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.calibration.statement.outputs import MeasuredOutputs
from bayes_emul.data.inputs import InputSpace


@dataclass(frozen=True, eq=False)
class Series:
    """Each value's `label`, which it shares with its series, and its `position` along `axis`.

    Both are like `y`, (rows, outputs).
    """

    axis: str
    label: Ints
    position: Floats

    @classmethod
    def of(
        cls,
        observations: Observations,
        outputs: MeasuredOutputs,
        space: InputSpace,
        design: Floats,
        axis: str | None = None,
    ) -> Series | None:
        """Each row of a curve, or rows that differ only in `axis`, by default the most varied."""
        indices = np.indices(observations.y.shape, dtype=np.int64)
        rows, columns = indices[0], indices[1]
        if len(outputs.axes) == 1:
            label = rows * outputs.size + outputs.groups
            return cls(outputs.axes[0], label, outputs.positions[columns, 0])
        ordered = [j for j in range(len(observations.x)) if not space.categorical[j]]
        if outputs.axes or not ordered:
            return None
        j = max(ordered, key=lambda j: (len(np.unique(design[:, j])), space.names[j]))
        j = j if axis is None else space.names.index(axis)
        groups = 0 * rows[:, 0] if observations.groups is None else observations.groups
        alike = number_rows(np.column_stack([np.delete(design, j, axis=1), groups]))
        return cls(space.names[j], alike[rows] * outputs.size + columns, design[rows, j])

    def neighbours(self, rows: Ints, columns: Ints) -> tuple[Ints, Floats]:
        """For the listed values, the one before each and the gap; itself and inf for a first."""
        label, position = self.label[rows, columns], self.position[rows, columns]
        order = np.lexsort([position, label])
        follows = np.diff(label[order]) == 0
        previous = np.arange(len(order))
        previous[order[1:][follows]] = order[:-1][follows]
        is_first = previous == np.arange(len(order))
        return previous, np.where(is_first, np.inf, position - position[previous])
