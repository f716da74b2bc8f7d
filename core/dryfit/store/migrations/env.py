"""Alembic runs this, inside the transaction that `database.py` has opened and locked."""

from alembic import context

context.configure(transactional_ddl=True, **context.config.attributes)
context.run_migrations()
