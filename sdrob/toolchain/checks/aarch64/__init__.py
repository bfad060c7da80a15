from .rewrite import rewrite
from .syntax import DIALECT

__all__ = ["DIALECT", "rewrite"]
