"""9.11 against 9.9: does a model go by the true difference, or by the digits?"""

#: In a new study.
USUAL_PAIRS = 90
