"""Where is a model right, and where is it wrong?"""
