"""Starts or resumes a training run. Equivalent to `paired train`."""

import sys

from paired.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
