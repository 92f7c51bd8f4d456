"""A store in a folder: its files, and every way that it can fail."""

import os
import random
import resource
import shutil
import signal
import stat
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from processes import Process, wait_until

pytestmark = pytest.mark.parametrize("kind", ["folder"])


def trip(fleet, host="python", name="api"):
    [member] = fleet.add(host, name=name, open_for="1h")
    member.ask("trip")
    fleet.sync([member])
    return member


def assert_recovers(fleet, member):
    """The member has put its trip back, where a newcomer finds it."""
    wait_until(lambda: member.ask("ready") == "true" and fleet.store.record("api"))
    members = [member, *fleet.add("python")]
    assert fleet.states(members) == ["open", "open"]
    fleet.act_together(members)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def size_of(folder):
    size = 0
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size


def test_state_outlives_every_process(fleet):
    member = trip(fleet)
    fleet.command("set", "mail", "mode=force_open", "--for", "1h", "--force")
    member.close()
    # A copy shares nothing with the first but what is in the files, as after a reboot.
    copy = shutil.copytree(fleet.store.path, fleet.folder / "a copy").as_uri()
    for store in [fleet.store.url, copy]:
        members = fleet.add("node", store=store) + fleet.add("python", name="mail", store=store)
        assert [fleet.call(member) for member in members] == ["rejected"] * 2


def test_writers_that_are_killed_or_stopped_block_nobody_and_corrupt_nothing(fleet):
    def start_writer():
        writer, environment = Process(), os.environ | {"CONFIG": str(fleet.config(open_for="1h"))}
        writer.start([sys.executable, Path(__file__).with_name("tripper.py")], env=environment)
        assert fleet.keep(writer).process.stdout.readline() == "started\n"
        return writer.process

    # Nobody is left to put this one back.
    trip(fleet, name="standing").close()
    standing = fleet.store.record("standing")
    members, writers = fleet.add("python", "python", open_for="1h"), [start_writer() for _ in range(2)]
    for _ in range(8):
        stopped, killed = random.sample(writers, 2)
        for writer, how in [(stopped, signal.SIGSTOP), (killed, signal.SIGKILL)]:
            time.sleep(random.uniform(0, 0.1))
            writer.send_signal(how)
        writers = [stopped, start_writer()]
        fleet.act_together(members)
        stopped.send_signal(signal.SIGCONT)
    for writer in writers:
        writer.kill()
        writer.wait()

    fleet.sync(members)
    assert fleet.store.journal().name != "journal-1"
    assert fleet.store.record("standing") == standing
    newcomer, names = fleet.join(), [f"busy{index}" for index in range(50)]
    assert newcomer.ready()
    on_file = ["closed" if fleet.store.record(name).split()[1] == "0" else "open" for name in names]
    assert [newcomer.get(name).state for name in names] == on_file
    assert newcomer.ready()
    assert newcomer.errors == members[0].times("store_error") == members[1].times("store_error") == []


def append(text):
    def spoil(path):
        with path.open("ab") as file:
            file.write(text)

    return spoil


def test_lines_that_killed_writers_left_unfinished_are_no_store_error(fleet):
    registry = fleet.join(open_for="1h")
    breaker = registry.get("é\n")
    breaker.trip()
    assert registry.ready()
    journal = fleet.store.journal()
    line = max(journal.read_bytes().splitlines(), key=len)
    append(b"".join(b"\n" + line[:length] for length in range(len(line))))(journal)
    for change in [breaker.reset, breaker.trip]:
        change()
        assert registry.ready()
    newcomer = fleet.join()
    assert newcomer.ready()
    assert (newcomer.get("é\n").state, newcomer.ready()) == ("open", True)
    assert registry.errors == newcomer.errors == []


def overwrite(path):
    with path.open("r+b") as file:
        file.write(random.Random(1).randbytes(path.stat().st_size + 100))


def overwrite_in_place(path):
    with path.open("r+b") as file:
        file.write(b"x" * path.stat().st_size)


def replace(path):
    path.with_name("other").write_text("Not a journal.\n")
    path.with_name("other").rename(path)


def delete_folder(path):
    shutil.rmtree(path.parent.rename(path.parent.with_name("deleted")))


DAMAGE = {
    "a line appended": append(b'{"oops": 1}\n'),
    "zeros appended": append(bytes(4096)),
    "overwritten": overwrite,
    "overwritten in place": overwrite_in_place,
    "replaced": replace,
    "emptied": lambda path: os.truncate(path, 0),
    "cut in half": lambda path: os.truncate(path, path.stat().st_size // 2),
    "deleted": Path.unlink,
    "deleted with its folder": delete_folder,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_journal_is_a_store_error_and_is_mended(fleet, damage):
    member = trip(fleet)
    journal = fleet.store.journal()
    DAMAGE[damage](journal)
    wait_until(lambda: member.times("store_error"))
    assert fleet.call(member) == "rejected"
    assert_recovers(fleet, member)
    # A journal that was replaced is gone, and what took its place is garbage. Each may be told.
    assert len(member.times("store_error")) <= (2 if damage == "replaced" else 1)


def test_garbage_that_no_process_saw_arrive_costs_only_what_it_covers(fleet):
    assert trip(fleet).leave() == 0
    append(b"\xff\xfe oops\n")(fleet.store.journal())
    [member] = fleet.add("python")
    wait_until(lambda: member.times("store_error"))
    assert_recovers(fleet, member)
    assert b"oops" not in fleet.store.journal().read_bytes()


@pytest.mark.parametrize("damage", ["a line appended", "zeros appended", "overwritten", "emptied"])
def test_garbage_in_a_process_file_is_a_store_error_and_is_mended(fleet, damage):
    options = {"failure_count": 3, "window": "1min", "open_for": "1h"}
    [owner] = fleet.add("python", **options)
    [file] = fleet.store.path.glob("process-*")
    [reader] = fleet.add("python", **options)
    DAMAGE[damage](file)
    for member in [owner, reader]:
        assert fleet.fail(member) == "failed"
        fleet.sync([member])
    wait_until(lambda: owner.times("store_error") + reader.times("store_error"))
    assert fleet.fail(owner) == "failed"
    fleet.reach("open", [owner, reader])
    assert fleet.command("list")["processes"] == 2


def limit_files(member, size):
    resource.prlimit(member.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def assert_waits_for_room(fleet, member, make_room):
    assert member.ask("trip") == "open"
    wait_until(lambda: member.times("store_error"))
    assert member.ask("ready") == "false"
    make_room()
    assert_recovers(fleet, member)
    assert member.leave() == 0
    assert not list(fleet.store.path.glob("draft-*"))


@pytest.mark.parametrize(("host", "room"), [("c", 0), ("c", 40), ("python", 40)])
def test_a_limit_on_the_size_of_files_is_a_store_error(fleet, host, room):
    [member] = fleet.add(host, open_for="1h")
    limit_files(member, fleet.store.journal().stat().st_size + room)
    assert_waits_for_room(fleet, member, lambda: limit_files(member, resource.RLIM_INFINITY))


def test_a_full_disk_is_a_store_error(fleet):
    """Where no disk can be mounted, a limit of nothing on the size of files stands in for it."""
    disk = fleet.store.path
    disk.mkdir()
    mounted = (
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "small", disk], capture_output=True).returncode == 0
    )
    if not mounted:
        [member] = fleet.add("c", open_for="1h")
        limit_files(member, 0)
        return assert_waits_for_room(fleet, member, lambda: limit_files(member, resource.RLIM_INFINITY))

    fleet.stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
    [member] = fleet.add("c", open_for="1h")
    # Empty lines use up the room that is left in the journal's last page.
    append(b"\n" * (-fleet.store.journal().stat().st_size % resource.getpagesize()))(fleet.store.journal())
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(1 << 20))
    assert_waits_for_room(fleet, member, (disk / "filler").unlink)


def test_a_newer_format_is_refused_and_left_alone(fleet):
    fleet.store.path.mkdir()
    for name in ["journal-7", "process-7"]:
        (fleet.store.path / name).write_text("libbreaker store 2 0\nWhatever a later release writes.\n")
        os.utime(fleet.store.path / name, (0, 0))
    before, registry = contents(fleet.store.path), fleet.join()
    breaker = registry.get("api")
    assert breaker.execute(lambda: "ran") == "ran"
    breaker.trip()
    assert not registry.ready()
    wait_until(lambda: registry.errors)
    with pytest.raises(subprocess.CalledProcessError):
        fleet.command("open", "api", "--for", "1h", "--force")
    registry.close()
    [message] = registry.errors
    assert "format 2" in message and str(fleet.store.path) in message
    assert contents(fleet.store.path) == before


@pytest.mark.parametrize(
    ("given", "umask", "folder_mode", "file_mode"),
    [(None, 0, 0o700, 0o600), (0o777, 0, 0o777, 0o600), (0o2750, 0, 0o2750, 0o600), (0o2770, 0o77, 0o2770, 0o660)],
    ids=["new", "open to all", "read by its group", "shared with its group"],
)
def test_files_are_private_unless_the_folder_is_shared(fleet, given, umask, folder_mode, file_mode):
    folder = fleet.store.path
    if given:
        folder.mkdir()
        folder.chmod(given)
    fleet.stack.callback(os.umask, os.umask(umask))
    trip(fleet).close()
    assert stat.S_IMODE(folder.stat().st_mode) == folder_mode
    assert [stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()] == [file_mode] * 2


def test_new_files_belong_to_the_folders_owner(fleet):
    """Only root can give a folder away, and only root's files would otherwise be another's."""
    owner = (4321, 4322) if os.getuid() == 0 else (os.getuid(), os.getgid())
    fleet.store.path.mkdir()
    os.chown(fleet.store.path, *owner)
    fleet.command("open", "api", "--for", "1h", "--force")
    trip(fleet).close()
    assert [(path.stat().st_uid, path.stat().st_gid) for path in fleet.store.path.iterdir()] == [owner] * 2


def test_the_folder_stays_bounded_and_other_files_are_left_alone(fleet):
    folder = fleet.store.path
    folder.mkdir()
    foreign = dict.fromkeys(["README", ".hidden", "journal-old", "journal-1.bak", "process-007", "draft-"], b"Mine.\n")
    left_behind = {"draft-5": b"libbreaker st", "process-5": b'libbreaker store 1 0\n{"present_until":1}\n'}
    for name, text in (foreign | left_behind).items():
        (folder / name).write_bytes(text)
        os.utime(folder / name, (0, 0))

    registry, sizes = fleet.join(open_for="1h"), []
    breakers = [registry.get(f"busy{index}") for index in range(200)]
    for _ in range(50):
        for change in [lambda it: it.start().success(), lambda it: it.trip(), lambda it: it.reset()]:
            for breaker in breakers:
                change(breaker)
            wait_until(registry.ready)
        sizes.append(size_of(folder))
    assert registry.errors == []
    registry.close()

    # Each of the 20,000 changes was a line of over 400 bytes.
    assert max(sizes) < 4 << 20
    assert len(fleet.command("log")) == 2000
    files = contents(folder)
    assert {name: files.pop(name) for name in foreign} == foreign
    assert sorted(name.split("-")[0] for name in files) == ["journal", "process"]
