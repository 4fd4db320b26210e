"""The same as `jaxspec design`."""

from jaxspec.cli import program

if __name__ == "__main__":
    program("design")
