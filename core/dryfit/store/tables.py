"""The tables as the last migration leaves them."""

from sqlalchemy import Column, DateTime, ForeignKey, Integer, MetaData, String, Table, Text, UniqueConstraint

metadata = MetaData()

scenarios = Table(
    "dryfit_scenarios",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("name", Text, nullable=False),
    Column("latest_number", Integer, nullable=False),
)

versions = Table(
    "dryfit_versions",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("scenario_id", String(32), ForeignKey(scenarios.c.id), nullable=False),
    Column("number", Integer, nullable=False),
    Column("based_on_number", Integer),
    Column("author", Text, nullable=False),
    Column("saved_at", DateTime, nullable=False),  # UTC
    Column("format_version", Integer, nullable=False),
    Column("text", Text, nullable=False),
    UniqueConstraint("scenario_id", "number", name="dryfit_versions_number"),
)
