"""Where does the model draw the line between two typed quantities?"""
