"""Usage: write_identity.py ORDER IDENTITY

The run has already worked out what the identity file holds, and staged it as ORDER.
"""

import os
import sys

order, identity = sys.argv[1:]
try:
    os.replace(order, identity)
except OSError as error:
    sys.exit(f"Error: {error}")
