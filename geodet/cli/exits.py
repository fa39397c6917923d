"""The exit statuses of the commands, beside 0."""

REFUSED = 2
PARTIAL = 3
INTERRUPTED = 130
