"""Scaling, contact phases and the interaction mesh: from a motion and a scene to a `Problem`."""
