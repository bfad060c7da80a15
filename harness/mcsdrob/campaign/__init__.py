"""Fault injection and fuzzing; see docs/fault-campaign.md."""


class Violation(AssertionError):
    """The server broke one of its promises."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Violation(message)
