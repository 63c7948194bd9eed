"""Small pieces of English."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few, and how many more there are."""
    names = list(names)
    return listed(names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most:,} more"])


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.0%}" if share == 0 or share == 1 or 0.1 <= share <= 0.99 else f"{share:.1%}"


def sentences(*parts: object) -> str:
    """Join the parts that apply; the others are empty, False or None."""
    return " ".join(str(part) for part in parts if part)
