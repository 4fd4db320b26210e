"""Training a network for a camera: its data, its run and its result."""

from jaxspec.workflows.train.job import train

__all__ = ["train"]
