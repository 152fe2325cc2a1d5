"""Object and terrain meshes, their surface samples, and the distance from a robot to them."""
