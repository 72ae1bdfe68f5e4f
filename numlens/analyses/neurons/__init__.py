"""MLP neurons: which ones push an answer, and the simple rules that they follow."""
