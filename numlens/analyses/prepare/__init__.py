"""Fit what a model and prompt lack, and record the results that ship."""
