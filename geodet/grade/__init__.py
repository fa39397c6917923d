"""Which buildings there are, and a class and an outline for each."""
