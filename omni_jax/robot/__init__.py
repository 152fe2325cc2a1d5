"""A MJCF and a TOML to `Robot`, and its kinematics."""
