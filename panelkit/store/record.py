"""The record: one sqlite file to which rows are only ever added, and a backup from which it can be made again.

The backup has a line for each transaction, written before the commit. SQLite notices only some damage, so the two are
compared whenever either is not as we left it, and once a day. Each repairs the other. There is no write-ahead log, as
a host and a container may share a clone.
"""

import fcntl
import hashlib
import os
import sqlite3
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from panelkit.model.decision import Override
from panelkit.model.errors import PanelError
from panelkit.model.rows import Answer, AnyRow, Overridden, Reviewed, Row, Statement, finding_keys
from panelkit.store.files import Store

DATABASE = "record.sqlite"
BACKUP = "record.backup"
STAMP = "record.checked"
FORMAT = 1  # a change to the labels of rows needs a new one too
SCHEMA = (
    "CREATE TABLE rows (number INTEGER PRIMARY KEY, topic TEXT, digest BLOB UNIQUE, body BLOB)",
    "CREATE INDEX topics ON rows (topic)",
    "CREATE TABLE labels (topic TEXT, label TEXT, row INTEGER, PRIMARY KEY (topic, label, row)) WITHOUT ROWID",
    "CREATE TABLE ids (number INTEGER PRIMARY KEY, finding TEXT UNIQUE)",
    "CREATE TABLE backup AS SELECT 0 AS size",
    f"PRAGMA user_version = {FORMAT}",
)
TOPICS: dict[type[Row], str] = {Reviewed: "reviews", Answer: "answers", Overridden: "overrides"}
STATEMENTS = "statements"
VALUES_PER_QUERY = 900
NOTHING_IS_LOST = "Make room (`git panel gc` helps) or fix the permissions, then try again. Nothing is lost."
DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)  # the last: a table is missing

R = TypeVar("R", Reviewed, Answer, Overridden)
T = TypeVar("T")


class Transaction(msgspec.Struct):
    """A line of the backup."""

    rows: list[msgspec.Raw]
    ids: dict[str, int]


class Backup(msgspec.Struct, frozen=True):
    transactions: list[Transaction]
    size: int  # of its whole lines
    unreadable: int  # how many of those are damaged
    is_cut_short: bool = False  # whether the start of another line follows


class Damaged(Exception):
    """The database cannot be trusted."""


@cache
def _decoder() -> "msgspec.json.Decoder[AnyRow]":
    return msgspec.json.Decoder(AnyRow)


@cache
def _record_at(root: Path) -> "Record":
    return Record(Store(root))


class Record:
    """Queries return rows oldest first. With `labels`, only those that have one of them."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._threads = threading.RLock()
        self._is_locked = False
        self._checked = b""  # the stamp of the files as we last knew them to agree
        self._database: sqlite3.Connection | None = None

    @staticmethod
    def of(store: Store) -> "Record":
        """One object for each store, so that a thread which has the lock does not wait for itself."""
        return _record_at(store.root)

    # Reading

    def find(self, kind: type[R], labels: Iterable[str] | None = None) -> list[R]:
        return self._rows(TOPICS[kind], labels)

    def statements(self, labels: Iterable[str] | None = None) -> list[Statement]:
        """With `labels`, all that was said about the findings of the statements that have one of them."""
        if labels is None:
            return self._rows(STATEMENTS, None)
        wanted = list(labels)

        def read(database: sqlite3.Connection) -> list[Statement]:
            numbers = _labelled(database, STATEMENTS, wanted)
            rows = dict(zip(sorted(numbers), _read(database, numbers), strict=True))
            keys = {key for statement in rows.values() for key in finding_keys(statement)}
            more = _labelled(database, STATEMENTS, list(keys)) - numbers
            rows.update(zip(sorted(more), _read(database, more), strict=True))
            return [rows[number] for number in sorted(rows)]

        return self._use(read)

    def overrides(self, label: str | None = None) -> list[Override]:
        """Those of a change, or those that accept the secret with this key, wherever it turns up again."""
        return [row.override for row in self.find(Overridden, None if label is None else [label])]

    def last_statement(self) -> int:
        """A number that grows whenever something is said about a finding; 0 until then."""
        return self._number("SELECT max(number) FROM rows WHERE topic = ?", STATEMENTS)

    def latest_reviews(self, label: str, limit: int) -> list[Reviewed]:
        """Newest first."""
        query = "SELECT row FROM labels WHERE topic = 'reviews' AND label = ? ORDER BY row DESC LIMIT ?"
        numbers = [number for (number,) in self._select(query, label, limit)]
        return self._use(lambda database: _read(database, numbers))[::-1]

    def spans(self) -> set[int]:
        """Those of all the changes that were reviewed; see git/coverage.py."""
        query = "SELECT DISTINCT substr(label, 6) FROM labels WHERE topic = 'reviews' AND label GLOB 'span:*'"
        return {int(span) for (span,) in self._select(query)}

    def ids(self, findings: Iterable[str]) -> dict[str, int]:
        """By key, the numbers of those findings that have one."""
        query = "SELECT finding, number FROM ids WHERE finding IN ({})"
        keys = list(findings)
        return dict(self._use(lambda database: _select_each(database, query, keys)))

    def last_id(self) -> int:
        return self._number("SELECT max(number) FROM ids")

    def key_of(self, number: int) -> str | None:
        found = self._select("SELECT finding FROM ids WHERE number = ?", number)
        return found[0][0] if found else None

    def _number(self, query: str, *values: object) -> int:
        match self._select(query, *values):
            case [(int(number),)]:
                return number
        return 0

    def _select(self, query: str, *values: object) -> list[Any]:
        return self._use(lambda database: database.execute(query, values).fetchall())

    def _rows(self, topic: str, labels: Iterable[str] | None) -> list[Any]:
        wanted = None if labels is None else list(labels)

        def read(database: sqlite3.Connection) -> list[AnyRow]:
            if wanted is not None:
                return _read(database, _labelled(database, topic, wanted))
            found = database.execute("SELECT number FROM rows WHERE topic = ?", [topic])
            return _read(database, [number for (number,) in found])

        return self._use(read)

    # Writing

    def add(self, rows: Iterable[AnyRow] = (), ids: Mapping[str, int] | None = None) -> None:
        """Add all of these rows, or none. One that is already there is left out, as is an id that is taken."""
        added = Transaction([msgspec.Raw(msgspec.json.encode(row)) for row in rows], dict(ids or {}))
        if added.rows or added.ids:
            self._use(lambda database: self._commit(database, added), create=True)

    def give_ids(self, findings: Sequence[str]) -> None:
        """The next numbers, in this order, for those that have none."""
        with self.locked():
            known = self.ids(findings)
            new = [key for key in findings if key not in known]
            self.add(ids={key: number for number, key in enumerate(new, self.last_id() + 1)})

    def _commit(self, database: sqlite3.Connection, added: Transaction) -> None:
        with database:
            database.execute("BEGIN IMMEDIATE")
            if _insert(database, added):
                self._back_up(database, added, _backup_size(database))
        self._note_as_checked()

    def _back_up(self, database: sqlite3.Connection, added: Transaction, offset: int) -> None:
        with open(self.store.open(BACKUP, os.O_RDWR | os.O_CREAT), "r+b") as backup:
            backup.truncate(offset)  # beyond it, there is at most a line that was never finished
            backup.seek(offset)
            size = offset + backup.write(_line(added))
            backup.flush()
            os.fsync(backup.fileno())
        database.execute("UPDATE backup SET size = ?", [size])

    # Opening and repairing

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other threads and processes out, so that what is read here still holds when something is added."""
        with self._threads:
            if self._is_locked:
                yield
                return
            folder = os.open(self.store.path(".", create=True), os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                self._is_locked = True
                yield
            finally:
                self._is_locked = False
                self._disconnect()
                os.close(folder)

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _use(self, action: Callable[[sqlite3.Connection], list[T] | None], *, create: bool = False) -> list[T]:
        """A connection ends with the lock, so none outlasts a repair by another process."""
        if not create and not os.path.lexists(self.store.root):
            return []
        try:
            with self.locked():
                try:
                    return self._try(action, create) or []
                except Damaged:
                    self._disconnect()
                    self._restore()
                    return self._try(action, create) or []
        except (sqlite3.Error, OSError, Damaged) as error:
            raise PanelError(f"cannot use {self.store.root / DATABASE}: {error}", NOTHING_IS_LOST) from error

    def _try(self, action: Callable[[sqlite3.Connection], list[T] | None], create: bool) -> list[T] | None:
        if not self._database and not os.path.lexists(self.store.path(DATABASE)):
            if self.store.path(BACKUP).exists() or self.store.path(STAMP).exists():
                raise Damaged("it is missing")
            if not create:
                return None
            self._make([])
        try:
            if not self._database:
                self._database = self._connect(DATABASE)
                [(version,)] = self._database.execute("PRAGMA user_version")
                if version > FORMAT:
                    self._disconnect()
                    raise PanelError("a newer release of git panel has written this clone's record", "Upgrade.")
                stamp = self._stamp()
                if stamp != self._checked and stamp != self.store.read(STAMP):
                    self._check(self._database)
                else:
                    self._checked = stamp
            return action(self._database)
        except UnicodeError as error:  # SQLite's message quotes the damage
            raise Damaged(error) from error
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in DAMAGE_CODES:
                raise Damaged(error) from error
            raise

    def _stamp(self) -> bytes:
        stamp: list[object] = [time.gmtime()[:3]]
        for name in (DATABASE, BACKUP):
            with suppress(FileNotFoundError):
                status = self.store.path(name).stat()
                stamp += [status.st_size, status.st_mtime_ns]
        return msgspec.json.encode(stamp)

    def _note_as_checked(self) -> None:
        self._checked = self._stamp()
        with suppress(PanelError):  # on a disk that is full or read-only, the next command checks again
            self.store.write(STAMP, self._checked)

    def _check(self, database: sqlite3.Connection) -> None:
        """Raises `Damaged` unless the database is what its backup makes or, where that is damaged, its own rows."""
        if database.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
            raise Damaged("it fails SQLite's own check")
        size, backup = _backup_size(database), self._read_backup()
        is_backup_whole = not backup.unreadable and backup.size >= size
        with database:
            database.execute("BEGIN")
            if is_backup_whole and backup.size > size:  # a kill came before the commit, or it is an older copy
                for transaction in backup.transactions:
                    _insert(database, transaction)
                database.execute("UPDATE backup SET size = ?", [backup.size])
            sound = backup.transactions if is_backup_whole else [_sound_rows(database)]
            with closing(sqlite3.connect(":memory:")) as expected:
                _fill(expected, sound)
                if _contents(expected) != _contents(database):
                    raise Damaged("it is not what was written")
            if not is_backup_whole:
                aside = self._set_aside(BACKUP)
                self.store.delete(BACKUP)
                self._back_up(database, sound[0], 0)
                kept = f" What was left of it is in {aside}." if aside.exists() else ""
                tell(f"the record's backup was damaged or missing, and is written anew. Nothing is lost.{kept}")
        self._note_as_checked()

    def _read_backup(self) -> Backup:
        try:
            with open(self.store.open(BACKUP, os.O_RDONLY), "rb") as file:
                return _parse_backup(file.read())
        except FileNotFoundError:
            return Backup([], 0, 0)

    def _set_aside(self, *names: str) -> Path:
        aside = new_folder("damaged")
        for name in names:
            if self.store.path(name).exists():
                self.store.link(name, f"{aside}/{name}")
        return self.store.root / aside

    def _connect(self, name: str) -> sqlite3.Connection:
        path = self.store.path(name)
        if path.is_symlink():
            raise PanelError(f"{path} is a symbolic link, which the store never follows", "Remove the link.")
        return sqlite3.connect(path, timeout=60, isolation_level=None)

    def _make(self, transactions: Sequence[Transaction]) -> None:
        """Put a new database and its backup in place. After a kill at any moment, one of the two has everything."""
        draft = f"{DATABASE}.tmp"
        for name in (draft, f"{draft}-journal", f"{DATABASE}-journal"):
            self.store.delete(name)
        os.close(self.store.open(draft, os.O_WRONLY | os.O_CREAT))  # so that only its owner can read it
        lines = b"".join(map(_line, transactions))
        with closing(self._connect(draft)) as database, database:
            database.execute("BEGIN")
            _fill(database, transactions)
            database.execute("UPDATE backup SET size = ?", [len(lines)])
        if lines:
            self.store.write(BACKUP, lines)
        os.replace(self.store.path(draft), self.store.path(DATABASE))

    def _restore(self) -> None:
        aside, backup = self._set_aside(DATABASE, BACKUP), self._read_backup()
        transactions = backup.transactions
        if transactions and not backup.unreadable and not backup.is_cut_short:
            lost = "It is restored from its backup. If that was cut short too, the latest entries are missing."
        else:
            lost = (
                "So was its backup. What could be read is restored, but findings, dismissals and overrides may be "
                "missing, and so code that was refused may be read as new. `git panel log` still has the runs."
            )
            if aside.joinpath(DATABASE).exists():
                with suppress(sqlite3.DatabaseError, UnicodeError), closing(self._connect(DATABASE)) as database:
                    transactions.append(_sound_rows(database))
        what = f"damaged, and is set aside in {aside}" if aside.exists() else "missing"
        tell(f"the record was {what}. {lost}")
        self._make(transactions)
        if not transactions:
            self.store.delete(BACKUP)


def new_folder(parent: str) -> str:
    """A name for what is set aside."""
    return f"{parent}/{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(2).hex()}"


def tell(message: str) -> None:
    print(f"panel: {message}", file=sys.stderr, flush=True)


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body).digest()[:16]


def _select_each(database: sqlite3.Connection, query: str, values: Sequence[object]) -> list[Any]:
    """The query has `IN ({})`, which takes only so many values at once."""
    found = []
    for start in range(0, len(values), VALUES_PER_QUERY):
        some = values[start : start + VALUES_PER_QUERY]
        found += database.execute(query.format(",".join("?" * len(some))), some).fetchall()
    return found


def _labelled(database: sqlite3.Connection, topic: str, labels: Sequence[str]) -> set[int]:
    query = f"SELECT row FROM labels WHERE topic = '{topic}' AND label IN ({{}})"
    return {number for (number,) in _select_each(database, query, labels)}


def _read(database: sqlite3.Connection, numbers: Iterable[int]) -> list[Any]:
    wanted = sorted(numbers)
    found = _select_each(database, "SELECT digest, body FROM rows WHERE number IN ({}) ORDER BY number", wanted)
    if len(found) != len(wanted):
        raise Damaged("a row is missing")
    rows = []
    for digest, body in found:
        if not isinstance(body, bytes) or _digest(body) != digest:
            raise Damaged("a row has changed")
        rows.append(_decoder().decode(body))
    return rows


def _insert(database: sqlite3.Connection, added: Transaction) -> bool:
    """Returns whether anything was new."""
    before = database.total_changes
    for body in map(bytes, added.rows):
        row = _decoder().decode(body)
        topic = TOPICS.get(type(row), STATEMENTS)
        done = database.execute("INSERT OR IGNORE INTO rows VALUES (NULL, ?, ?, ?)", [topic, _digest(body), body])
        if done.rowcount:
            labels = [(topic, label, done.lastrowid) for label in set(row.labels())]
            database.executemany("INSERT INTO labels VALUES (?, ?, ?)", labels)
    database.executemany("INSERT OR IGNORE INTO ids (finding, number) VALUES (?, ?)", added.ids.items())
    return database.total_changes > before


def _fill(database: sqlite3.Connection, transactions: Iterable[Transaction]) -> None:
    for statement in SCHEMA:
        database.execute(statement)
    for transaction in transactions:
        _insert(database, transaction)


def _contents(database: sqlite3.Connection) -> list[list[Any]]:
    tables = ("rows ORDER BY number", "labels ORDER BY topic, label, row", "ids ORDER BY number")
    return [database.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


def _sound_rows(database: sqlite3.Connection) -> Transaction:
    """Those that are as they were written."""
    rows = []
    for digest, body in database.execute("SELECT digest, body FROM rows ORDER BY number"):
        if isinstance(body, bytes) and _digest(body) == digest:
            rows.append(msgspec.Raw(body))
    return Transaction(rows, dict(database.execute("SELECT finding, number FROM ids WHERE typeof(finding) = 'text'")))


def _backup_size(database: sqlite3.Connection) -> int:
    """How long the backup was at the last commit."""
    match database.execute("SELECT size FROM backup").fetchall():
        case [(int(size),)]:
            return size
    raise Damaged("it does not say how long its backup is")


def _line(transaction: Transaction) -> bytes:
    text = msgspec.json.encode(transaction)
    return b"%08x %s\n" % (zlib.crc32(text), text)


def _parse_backup(data: bytes) -> Backup:
    *lines, rest = data.split(b"\n")
    transactions = []
    for line in lines:
        checksum, _, text = line.partition(b" ")
        if text and checksum == b"%08x" % zlib.crc32(text):
            transactions.append(msgspec.json.decode(text, type=Transaction))
    return Backup(transactions, len(data) - len(rest), len(lines) - len(transactions), bool(rest))
