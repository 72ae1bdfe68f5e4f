"""Which of two typed quantities does the model take for the larger, and why?"""
