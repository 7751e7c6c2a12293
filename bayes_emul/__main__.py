"""`python -m bayes_emul` is the `bayes-emul` command."""

import sys

from bayes_emul.cli import main

if __name__ == "__main__":
    sys.exit(main())
