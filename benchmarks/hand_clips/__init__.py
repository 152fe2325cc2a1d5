"""Synthetic hand-object clips. No robot has a part in making them."""
