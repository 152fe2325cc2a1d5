"""`python -m omni_jax` is the `omni-jax` command."""

import sys

from omni_jax.cli.main import main

sys.exit(main())
