"""Numbers in sentences."""


def counted(number: int, one: str, many: str | None = None) -> str:
    """As in "1 image" and "2,000 images". Give `many` where more changes than a final s."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"
