"""One contract for SQLite and for PostgreSQL."""

import multiprocessing
import os
import re
import socket
import sqlite3
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import optuna
import psutil
import pytest
from helpers import ABLATION, COMMAND, STUDY, spawned, trainings
from sqlalchemy import Engine, create_engine, event, inspect, text
from sqlalchemy.exc import OperationalError

import lspsearch
from benchmarks.servers import PASSWORD, free_port
from lspsearch import UserError
from lspsearch.config.files import argument
from lspsearch.progress import Progress
from lspsearch.storage import schema, studies
from lspsearch.storage.database import Database
from lspsearch.storage.location import Location
from lspsearch.storage.studies import StoredStudy
from lspsearch.study import outlasting


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, study):
    found = (
        f"sqlite:///{Path('a.db').resolve()}"
        if request.param == "sqlite"
        else request.getfixturevalue("postgres").database()
    )
    study.write_text(f"{STUDY}storage: {found}\n")
    return found


def opened(url, create=False):
    return Database(Location.parse(argument(url)), create)


def execute(url, statement):
    engine = create_engine(url)
    with engine.begin() as connection:
        connection.execute(text(statement))
    engine.dispose()


@contextmanager
def before_each_statement(listener):
    event.listen(Engine, "do_execute", listener)
    try:
        yield
    finally:
        event.remove(Engine, "do_execute", listener)


def contents(url):
    engine = create_engine(url)
    with engine.connect() as connection:
        found = {
            name: connection.execute(text(f"select * from {name}")).all() for name in inspect(engine).get_table_names()
        }
    engine.dispose()
    return found, [path.read_bytes() for path in Path().glob("*.db")]


def test_a_search_and_an_ablation_are_stored_resumed_and_read_as_optuna_reads_them(url, study, inline):
    name = "name=Stra\u00dfe '; drop table trials; -- 100%"
    assert lspsearch.dry_run(study, [name]).trials_left == 4
    lspsearch.run(study, [name, "search.trials=2"])
    found = lspsearch.run(study, [name, "search.confirm=2"])
    assert found == lspsearch.results(study, [name])
    assert len(trainings(inline)) == 4 + 2 * sum(row.confirmed for row in found.trials)
    with opened(url) as database:
        theirs = optuna.load_study(study_name=found.name, storage=database.optuna).trials
        ours = StoredStudy(database, found.name).trials.all()
    assert [(t.number, t.state, t.parameters, t.attributes) for t in ours] == [
        (t.number, t.state.name, t.params, t.user_attrs) for t in theirs
    ]
    assert lspsearch.weights(study, found.front[0].number, [name])[8:9] == b"{"
    assert len(lspsearch.retime(study, "retimed", [name, "profile.input=32x32"]).trials) == 4
    study.write_text(f"{ABLATION}storage: {url}\n")
    assert lspsearch.run(study, ["ablation.vary={ratio: [0, 1]}"]).ablation.seeds == 3
    assert [one.name for one in lspsearch.list_studies(study)] == [found.name, "retimed", "tiny"]


def test_what_is_written_together_is_stored_whole_or_not_at_all(url):
    definition = {"objectives": ["miou"], "training": {"protocol": "scratch"}}
    with opened(url, create=True) as database:
        database.add(schema.pictures, "kept", png=b"first")
        with suppress(KeyboardInterrupt), database.writing():
            database.add(schema.pictures, "lost", png=b"")
            StoredStudy.create(database, "half", definition, "")
            raise KeyboardInterrupt
        database.add(schema.pictures, "kept", png=b"second")
        assert database.pictures(["kept", "lost"]) == {"kept": b"first"}
        assert studies.names(database) == optuna.get_all_study_names(database.optuna) == []


def test_a_second_run_is_refused_before_it_reads_the_data_and_another_study_is_not(url, study, inline, monkeypatch):
    class Intruder(Progress):
        def ended(self, outcome, status):
            with monkeypatch.context() as elsewhere, pytest.raises(UserError, match=r"'tiny' in .* is already running"):
                elsewhere.setenv("XDG_CACHE_HOME", str(Path("another user").resolve()))
                lspsearch.run(study, ["data.path=nowhere"])
            lspsearch.run(study, ["name=other", "search.trials=1"])

    lspsearch.run(study, ["search.trials=1"], progress=Intruder())
    assert [one.trials for one in lspsearch.list_studies(study)] == [{"COMPLETE": 1}] * 2


CREATE = """
import optuna_dashboard
from lspsearch.config.files import argument
from lspsearch.storage import database, location, migrations, schema, studies
together.wait()
with database.Database(location.Location.parse(argument(url)), create=True) as opened:
    opened.claim(name)
    studies.StoredStudy.create(opened, name, {"objectives": ["miou"], "training": {"protocol": "scratch"}}, "")
    for n in range(20):
        opened.add(schema.pictures, str(n), png=b"")
"""


def test_studies_may_create_a_database_at_the_same_moment(url):
    context = multiprocessing.get_context("spawn")
    given = {"url": url, "together": context.Barrier(3)}
    processes = [context.Process(target=exec, args=(CREATE, given | {"name": name})) for name in "abc"]
    for process in processes:
        process.start()
    assert [process.join() or process.exitcode for process in processes] == [0, 0, 0]
    with opened(url) as database:
        assert sorted(studies.names(database)) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("ours", "change", "message"),
    [
        (True, "update lspsearch_version set version_num = '99'", "schema version 99.*Upgrade lspsearch"),
        (True, "update alembic_version set version_num = 'v99'", "optuna"),
        (False, "create table invoices (total integer)", "another program's tables, such as 'invoices'"),
    ],
)
def test_a_newer_database_or_another_programs_is_refused_untouched(url, study, ours, change, message):
    if ours:
        opened(url, create=True).__exit__(None, None, None)
    execute(url, change)
    before = contents(url)
    with pytest.raises(UserError, match=message):
        lspsearch.run(study)
    assert contents(url) == before


def test_optunas_own_database_is_joined(url, study, inline):
    theirs = optuna.create_study(storage=(storage := optuna.storages.RDBStorage(url)), study_name="theirs")
    theirs.ask()
    with pytest.raises(UserError, match="another program's study named 'theirs'"):
        lspsearch.run(study, ["name=theirs"])
    assert len(lspsearch.run(study, ["search.trials=1"]).front) == len(theirs.trials) == 1
    storage.engine.dispose()


def test_a_role_that_may_only_read_is_told_so(postgres, study):
    opened(url := postgres.database(), create=True).__exit__(None, None, None)
    execute(url, "create role reader login password 'x'; grant select on all tables in schema public to reader")
    with pytest.raises(UserError, match=r"cannot use postgresql://reader:\*\*\*@.*permission denied"):
        lspsearch.run(study, [f"storage={url.replace(f'me:{PASSWORD}', 'reader:x')}"])


def test_a_trial_that_was_ended_in_the_dashboard_counts_as_failed(study, inline):
    class Ending(Progress):
        def update(self, status):
            if not status.done:
                optuna.load_study(study_name="tiny", storage="sqlite:///lspsearch.db").tell(
                    0, [99, 0], skip_if_finished=True
                )

    lspsearch.run(study, ["search.trials=1"], workers=1, progress=Ending())
    first, second = lspsearch.run(study, ["search.trials=2"]).trials
    assert (first.state, first.cause, second.pareto) == ("FAIL", "was ended in the dashboard", True)


def test_ctrl_c_in_mid_statement_leaves_no_trial_running(study, inline, monkeypatch):
    def interrupted(ledger, *_):
        ledger.database.connection.invalidate()  # as SQLAlchemy does then
        raise KeyboardInterrupt

    monkeypatch.setattr("lspsearch.study.ledger.Ledger.add_training", interrupted)
    with pytest.raises(KeyboardInterrupt):
        lspsearch.run(study, workers=1)
    assert [row.state for row in lspsearch.results(study).trials] == ["WAITING"]


def test_a_file_that_is_no_database_is_refused_untouched(study):
    Path("notes.db").write_text("my notes\n" * 100)
    with pytest.raises(UserError, match="not a database"):
        lspsearch.run(study, ["storage=notes.db"])
    assert [(path.name, path.read_text()) for path in Path().glob("notes*")] == [("notes.db", "my notes\n" * 100)]


def test_a_run_that_gives_up_on_its_database_has_kept_its_training(study, monkeypatch):
    def away(*_):
        raise OperationalError("insert", {}, sqlite3.OperationalError("disk I/O error"))

    with monkeypatch.context() as patch:
        patch.setattr("lspsearch.study.ledger.Ledger.add_training", away)
        patch.setattr(outlasting, "PATIENCE_S", -1)
        with pytest.raises(UserError, match=r"gave up waiting.*disk I/O error.*the same command resumes"):
            lspsearch.run(study, ["search.trials=1"], workers=1)
    monkeypatch.setattr("lspsearch.planning.plan.Plan.job", lambda *_: abs)  # which fails if it is called
    assert len(lspsearch.run(study, ["search.trials=1"], workers=1).front) == 1


def test_an_outage_is_outlasted_at_every_statement(url, study, inline, monkeypatch):
    failed, ended = set(), []

    class Counting(Progress):
        def ended(self, outcome, status):
            ended.append(outcome)

    def fail_once(cursor, statement, *_):
        if 0 < len(ended) < 4 and (kind := re.sub(r"\d", "", statement)) not in failed:  # savepoints are numbered
            failed.add(kind)
            if url.startswith("sqlite"):
                raise sqlite3.OperationalError("database or disk is full")
            with socket.socket(fileno=os.dup(cursor.connection.fileno())) as wire:
                wire.shutdown(socket.SHUT_RDWR)

    monkeypatch.setattr(time, "sleep", lambda _: None)
    with before_each_statement(fail_once):
        found = lspsearch.run(study, workers=1, progress=Counting())
    assert any(statement.startswith("INSERT INTO trials") for statement in failed)
    assert [row.state for row in found.trials] == ["COMPLETE"] * 4
    assert len(trainings(inline)) == 4


def test_a_disk_that_fills_while_optuna_makes_its_tables_is_named(study):
    def fail(cursor, statement, *_):
        if statement.startswith("INSERT INTO version_info"):
            raise sqlite3.OperationalError("database or disk is full")

    with before_each_statement(fail), pytest.raises(UserError, match=r"cannot open .*: database or disk is full"):
        lspsearch.run(study)


def test_a_password_is_in_no_output_file_table_or_command_line(postgres, study):
    url, lines = postgres.database(), set()
    given = ["--set", f"storage={url}"]
    with Path("output").open("w") as output:
        driver = psutil.Popen(
            [*COMMAND, "run", study, *given, "--set", "search.trials=1", "--workers", "1"], stdout=output, stderr=output
        )
        while driver.poll() is None:
            time.sleep(0.05)
            with suppress(psutil.NoSuchProcess):
                # Between its fork and its exec, a child shows its parent's line.
                children = [child for child in driver.children(recursive=True) if time.time() - child.create_time() > 1]
                lines |= {" ".join(child.cmdline()) for child in children}
    assert driver.returncode == 0
    assert any("spawn_main" in line for line in lines)
    lspsearch.train("tiny:0", study, "model", [given[1], "training.steps=2", "training.batch=2"])
    shown = [*lines, str(contents(url)), repr(lspsearch.results(study, given[1:]))]
    assert "Report: " in Path("output").read_text()
    assert [line for line in shown if PASSWORD in line] == []
    assert [path for path in Path().rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()] == []


@pytest.mark.parametrize(
    "storage",
    [
        "nodriver://me:hunter2@localhost/db",
        "nodriver://localhost/db?password=hunter2",
        "x://me:a@hunter2@localhost",
        "postgresql://me:hunter2@127.0.0.1:{port}/db",
        "postgres://me:hunter2@127.0.0.1:port/db",
        "postgresql://me:hunter2/db",
        "nodriver://me:a@hunter2?b@localhost/db",
        "postgresql:/me:hunter2@127.0.0.1/db",
        "me:hunter2@127.0.0.1/db",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_a_password_is_in_no_error(study, storage):
    with pytest.raises(UserError) as caught:
        lspsearch.run(study, [f"storage={storage.format(port=free_port())}"])
    assert "hunter2" not in str(caught.value) + str(list(Path().iterdir()))


@pytest.mark.parametrize(
    "words", [["results", "{}"], ["run", "{}"], ["run", "study.yaml", "storage={}"], ["run", "x", "--workers", "{}"]]
)
def test_a_url_in_the_wrong_place_is_not_echoed(study, words):
    done = spawned(*(word.format("postgresql://me:hunter2@127.0.0.1/db") for word in words), check=False)
    assert done.returncode == 2
    assert "hunter2" not in done.stdout + done.stderr
