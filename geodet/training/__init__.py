"""Makes models from recipes and from users' labels."""
