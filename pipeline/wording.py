"""Numbers as messages and reports write them."""


def counted(count: int, noun: str) -> str:
    """As in "1 site" and "1,200 sites"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown_bearing(bearing: float) -> str:
    """To a tenth of a degree, and never 360."""
    return f"{round(bearing, 1) % 360:.1f}"
