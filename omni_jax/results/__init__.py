"""The result file, and the measurements made on it."""
