import importlib
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType

import pytest
from sqlalchemy import exc, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from libbreaker import CircuitOpenError


class Base(DeclarativeBase):
    pass


class User(Base):
    __tablename__ = "users"
    id: Mapped[int] = mapped_column(primary_key=True)


@pytest.fixture
def recipe(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[ModuleType]:
    """The database is down until its folder is made."""
    monkeypatch.setenv("DATABASE_URL", f"sqlite:///{tmp_path}/data/shop.db")
    module = importlib.import_module("database")
    module.database.configure(window="1h", failing_for="off", open_for="1h")
    yield module
    module.engine.dispose()
    del sys.modules["database"]


@pytest.fixture
def running(recipe: ModuleType, tmp_path: Path) -> ModuleType:
    (tmp_path / "data").mkdir()
    Base.metadata.create_all(recipe.engine)
    return recipe


def test_failing_to_connect_opens_the_circuit_even_with_no_query(recipe: ModuleType, tmp_path: Path) -> None:
    for error in [exc.OperationalError] * 20 + [CircuitOpenError]:
        with pytest.raises(error), recipe.transaction():
            pass

    (tmp_path / "data").mkdir()
    recipe.database.trip("1ms")
    while recipe.database.state == "open":
        pass
    with recipe.transaction() as session:
        assert session.scalar(text("select 1")) == 1
    assert recipe.database.state == "closed"


def test_integrity_errors_and_our_own_are_no_outage(running: ModuleType) -> None:
    with running.transaction() as session:
        session.add(User(id=1))
    for _ in range(30):
        with pytest.raises(exc.IntegrityError), running.transaction() as session:
            session.add(User(id=1))
    with pytest.raises(KeyError), running.transaction():
        raise KeyError
    snapshot = running.database.snapshot()
    assert (snapshot.state, snapshot.successes, snapshot.failures, snapshot.ignored) == ("closed", 1, 0, 31)


def test_a_full_pool_is_no_outage(running: ModuleType) -> None:
    # The recipe keeps SQLAlchemy's wait of 30 s, which has no public setter.
    running.engine.pool._timeout = 0.001
    with pytest.raises(exc.TimeoutError), ExitStack() as held:
        for _ in range(100):
            held.enter_context(running.transaction())
    assert running.database.snapshot().failures == 0


def test_a_failed_commit_and_a_missing_table_count(running: ModuleType) -> None:
    with pytest.raises(exc.OperationalError, match="no such table"), running.transaction() as session:
        session.execute(text("select * from nowhere"))
    with pytest.raises(exc.OperationalError, match="readonly"), running.transaction() as session:
        session.execute(text("pragma query_only = on"))
        session.add(User(id=1))
    assert running.database.snapshot().failures == 2
