"""Pages and pictures, made from finished results."""
