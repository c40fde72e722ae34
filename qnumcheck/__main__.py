"""``python -m qnumcheck``."""

import sys

from qnumcheck.cli import main

if __name__ == "__main__":
    sys.exit(main())
