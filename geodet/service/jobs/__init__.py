"""Jobs: OGC API Processes, what a job may read, and the processes that run them."""
