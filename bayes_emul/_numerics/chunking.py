"""Takes many points a few at a time, which bounds the memory in use."""

_CHUNK_POINTS = 1_024
_CHUNK_VALUES = 1_000_000


def chunks(points: int, width: int = 1) -> list[slice]:
    """Slices that cover `points`, small enough to hold `width` numbers for each point."""
    size = max(1, min(_CHUNK_POINTS, _CHUNK_VALUES // max(width, 1)))
    return [slice(start, min(start + size, points)) for start in range(0, points, size)]
