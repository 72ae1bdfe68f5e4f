"""Does something dull, such as spelling, explain where the model draws the line?"""
