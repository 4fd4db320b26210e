from jaxspec.cli import program

program()
