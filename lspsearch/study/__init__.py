"""The driver that runs a search, and what it needs to choose and run the next job."""
