"""The same as `jaxspec design`."""

import sys

from jaxspec.cli import main

if __name__ == "__main__":
    sys.exit(main(["design", *sys.argv[1:]]))
