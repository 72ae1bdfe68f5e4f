"""Subspaces of the residual stream that carry the number cue and the unit cue: learned by DAS, then edited."""
