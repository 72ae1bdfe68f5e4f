"""Does the model convert exactly, to a scale of its own, or to no single scale?"""
