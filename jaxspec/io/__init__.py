"""Files: arrays, fitted models, the cache and the run folder."""
