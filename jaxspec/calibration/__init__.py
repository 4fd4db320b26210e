"""From a real camera's photos and frames to its response and its light, on the host."""
