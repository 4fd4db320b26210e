"""Scenes, filter catalogues and cameras by name."""
