"""For each page: its options, the result that they ask for, its view and its script."""
