"""Solvers: from a `Problem` to a `Solution`."""
