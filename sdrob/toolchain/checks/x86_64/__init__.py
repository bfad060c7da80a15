from .rewrite import rewrite
from .storage import prepare
from .syntax import DIALECT

__all__ = ["DIALECT", "prepare", "rewrite"]
