"""Alembic runs this to apply migrations, on the connection that `schema.migrate` hands it."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
