"""Which natural-looking pairs does a model get confidently wrong?"""
