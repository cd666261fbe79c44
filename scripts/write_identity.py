"""Usage: write_identity.py SPEC IDENTITY LOG

The run has already worked out what the identity file holds, and staged it as SPEC.
"""

import os
import sys

spec, identity, log = sys.argv[1:]
try:
    os.replace(spec, identity)
except OSError as error:
    with open(log, "w", encoding="utf-8") as file:
        print(f"Error: {error}", file=file)
    sys.exit(1)
