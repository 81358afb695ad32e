"""The package's version, and the moment it was imported."""

import time

VERSION = "0.1.0"

# The command line counts its time budget from here, so that start-up is included.
IMPORTED_AT = time.monotonic()
