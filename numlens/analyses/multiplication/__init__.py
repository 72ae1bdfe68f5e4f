"""Multiplication by text, image and audio: load, perception against computation, and strategies."""
