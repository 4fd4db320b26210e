"""What a user waits for: each command and each top-level function, from start to finish."""
