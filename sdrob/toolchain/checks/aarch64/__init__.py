from ..syntax import Statement
from .rewrite import rewrite
from .syntax import DIALECT

__all__ = ["DIALECT", "prepare", "rewrite"]


def prepare(statements: list[Statement]) -> list[Statement]:
    """Thread-locals and functions' statics stay root's."""
    return statements
