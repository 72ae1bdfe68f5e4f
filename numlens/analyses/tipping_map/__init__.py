"""Where does the model draw the line, for every pair of units?"""
