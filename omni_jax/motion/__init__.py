"""Files to `Motion`: named joints and an object track, in metres, Z up, at a known frame rate."""
