"""What does the model say when it is left to answer, and does its margin agree?"""
