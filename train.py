"""The same as `jaxspec train`."""

from jaxspec.cli import program

if __name__ == "__main__":
    program("train")
