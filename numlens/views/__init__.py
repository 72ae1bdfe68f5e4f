"""How a result is shown: views, the figures' style, links, and the parts of a page's presenter."""
