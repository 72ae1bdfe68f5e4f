"""Which tokens, heads and neurons carry the answer on a table of your own pairs?"""
