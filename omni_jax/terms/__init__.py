"""One cost or constraint a file. `term.py` defines the two kinds."""
