"""Where inside the model is the numeral lost, and can an edit give it its pull back?"""
