"""Dexterous hands and arms: from a hand-object clip to joint targets, and their replay in physics."""
