"""Where jobs run: processes on this machine, or a Dask cluster. They know nothing of studies or the database."""
