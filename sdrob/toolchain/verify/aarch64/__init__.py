from .flow import Prover

__all__ = ["Prover"]
