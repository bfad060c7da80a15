"""Proof from outside: reopened bugs, upstream's suite and the comparison with stock."""
