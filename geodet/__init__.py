"""geodet finds damaged buildings in post-disaster imagery."""
