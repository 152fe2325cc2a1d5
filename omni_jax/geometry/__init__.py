"""Vector, triangle and convex-distance kernels. Nothing here knows about robots or scenes."""
