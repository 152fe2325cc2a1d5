"""The default solver: Levenberg–Marquardt with an augmented Lagrangian, on banded normal equations."""
