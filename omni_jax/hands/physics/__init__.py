"""Joint targets played in a simulator, and the verdict on what the object did."""
