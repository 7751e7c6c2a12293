"""Label an axis of seconds with the dates or durations that they stand for."""

import datetime

import numpy as np
from matplotlib import dates
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from bayes_emul.data.times import TimeScale

_DAY = 86_400.0
_UNITS = {"days": _DAY, "h": 3_600.0, "min": 60.0, "s": 1.0}


def mark_times(axis: Axis, scale: TimeScale, low: float, high: float) -> None:
    """Put round times between `low` and `high` on an axis whose data are `scale`'s seconds."""
    if low == high:
        axis.set_ticks([low], [scale.show(low)])
    elif scale.dates:
        first, last = (time.to_pydatetime() for time in scale.decode(np.array([low, high])))
        zone = first.tzinfo or datetime.UTC
        locator = dates.AutoDateLocator(zone, minticks=2, maxticks=5)
        days = locator.tick_values(first.replace(tzinfo=zone), last.replace(tzinfo=zone))
        times = [time for time in dates.num2date(days, zone) if low <= time.timestamp() <= high]
        midnights = all(time.time() == datetime.time() for time in times)
        form = "%d %b\n%Y" if midnights else "%H:%M\n%d %b" if high - low > 300 else "%H:%M\n%S s"
        axis.set_ticks(
            [time.timestamp() for time in times], [time.strftime(form) for time in times]
        )
    else:
        unit = next((unit for unit, size in _UNITS.items() if high - low >= 3 * size), "s")
        size = _UNITS[unit]
        ticks = np.array(MaxNLocator(4, steps=[1, 2, 5]).tick_values(low / size, high / size))
        ticks = ticks[(ticks * size >= low) & (ticks * size <= high)]
        axis.set_ticks(ticks * size, [f"{tick:g} {unit}" for tick in ticks])
