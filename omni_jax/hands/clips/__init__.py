"""Files to `HandClip`."""
