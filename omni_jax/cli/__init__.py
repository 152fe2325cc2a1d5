"""The `omni-jax` command: argument handling and printing, and nothing else."""
