"""Does the answer follow the values, or the way that they are written?"""
