"""Which simple account of a pair predicts the model's margin?"""
