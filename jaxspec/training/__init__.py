"""The training engine: scenes and their patches, the linear fits, the step and the loop."""
