"""What the commands do: the numerical core, joined to files and progress."""
