"""The driver and its agendas, and the jobs that work on a stored study."""
