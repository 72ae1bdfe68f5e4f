"""Where does the model put quantities, and does it put equal sizes together?"""
