"""How do two models, two prompts or a series of checkpoints differ?"""
