"""`python -m keepsight` is the `keepsight` command."""

import sys

from keepsight.cli import main

if __name__ == "__main__":
    sys.exit(main())
