"""Hands, grippers and arms from their makers' models, and the rig that they are put together in."""
