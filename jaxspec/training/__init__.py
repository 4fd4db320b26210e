"""The training engine: a store of scenes, batches, the step, checkpoints and the loop."""
