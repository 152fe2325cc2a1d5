"""Results as trackers and simulators read them, and their files read back."""
