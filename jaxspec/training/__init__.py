"""Training networks: batches, the step and the loop."""
