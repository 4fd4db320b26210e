"""Flax modules, one file each."""
