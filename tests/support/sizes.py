"""CI has 15 minutes, so the slowest sweeps are smaller there than with TEST_THOROUGH=1."""

import os

THOROUGH = bool(os.environ.get("TEST_THOROUGH"))
