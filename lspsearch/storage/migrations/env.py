"""What Alembic runs."""

from alembic import context

from lspsearch.storage.schema import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
