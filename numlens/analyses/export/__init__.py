"""From the link of any page to its view, its files and its script."""
