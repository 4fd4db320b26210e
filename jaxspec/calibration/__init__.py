"""From a real camera's photos to its response. These run on the host, in float64."""
