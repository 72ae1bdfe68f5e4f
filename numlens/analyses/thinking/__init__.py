"""Does thinking aloud mend the pairs that a model gets wrong at once?"""
