"""Figures that a speaker has pinned, as slides."""
