"""Does this machine's device compute what plain transformers does?"""
