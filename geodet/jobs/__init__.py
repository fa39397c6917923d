"""Runs that a server makes on request: their queue, their inputs, and the process that each runs in. No HTTP."""
