"""The path for host input: NumPy in and out, through bounded memory, on kept programs."""
