"""Loading, tokens, the packed pass, edits and the lens: the only code that knows a transformer's insides.

`identity`, `hub` and `tree` need no torch; the other modules do.
"""
