"""Numbers as messages and reports write them."""


def counted(count: int, noun: str) -> str:
    """As in "1 site" and "1,200 sites"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
