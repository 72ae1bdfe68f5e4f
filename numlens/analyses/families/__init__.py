"""Which neurons follow the numerals, and which the units? Does silencing each family remove its cue?"""
