"""A trend plus a coarse-to-fine sum of PMSEs of the residuals, in a metric learnt on the way."""
