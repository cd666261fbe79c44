"""Usage: write_identity.py SPEC IDENTITY

The run has already worked out what the identity file holds, and staged it as SPEC.
"""

import os
import sys

spec, identity = sys.argv[1:]
try:
    os.replace(spec, identity)
except OSError as error:
    sys.exit(f"Error: {error}")
