"""Networks from images to cubes. Each Flax module has a file; `functional` makes them pure."""
