"""`fissure import` confines a script. All that these scripts reach for is made by the tests."""

import os
import select
import socket
import subprocess
import sys
import tempfile

import pytest
from importing import SCRIPT, complaint, imported

from fissure._importer import confinement

needs_landlock = pytest.mark.skipif(not confinement.landlock_version(), reason="needs Landlock")


def state_of(folder):
    """Any change to a file or to what is known of it changes its ctime."""
    return {path: (path.read_bytes(), path.stat().st_ctime_ns) for path in folder.iterdir()}


@needs_landlock
@pytest.mark.parametrize(
    "write",
    [
        "open(mine + '.new', 'w')",
        "open(mine, 'a').write('more')",
        "os.remove(mine)",
        "os.rename(mine, 'taken')",
        "os.mkdir(mine + '.new')",
        "os.truncate(mine, 0)",
        "os.open(mine, os.O_RDONLY | os.O_TRUNC)",
        "os.chmod(mine, 0o600)",
        "os.utime(mine, (0, 0))",
        "os.symlink(mine, 'link'); open('link', 'w')",
        "torch.save(torch.ones(2), mine)",
    ],
)
def test_a_script_changes_no_file_outside_its_scratch_folder(write, tmp_path):
    (tmp_path / "mine").write_text("mine")
    before = state_of(tmp_path)
    told = complaint(f"import os\nmine = {str(tmp_path / 'mine')!r}\n{write}\n{SCRIPT}")
    assert "script.py:3: " in told and "pass --trust" in told
    assert state_of(tmp_path) == before


@needs_landlock
def test_nor_does_it_through_a_program_a_link_or_a_file_that_is_open(tmp_path):
    mine = tmp_path / "mine"
    with mine.open("w") as file:
        before = state_of(tmp_path)
        imported(f"import os\nassert os.system('echo more > {mine}') != 0\n{SCRIPT}")
        assert "OSError" in complaint(f"import os\nos.link('{mine}', 'link')\n{SCRIPT}")
        assert "OSError" in complaint(f"import os\nos.write({file.fileno()}, b'more')\n{SCRIPT}")
    assert state_of(tmp_path) == before


@needs_landlock
@pytest.mark.parametrize(
    ("family", "kind"),
    [
        (socket.AF_INET, socket.SOCK_STREAM),
        (socket.AF_INET, socket.SOCK_DGRAM),
        (socket.AF_UNIX, socket.SOCK_STREAM),
        (socket.AF_UNIX, socket.SOCK_DGRAM),
    ],
)
def test_a_script_reaches_no_server_unless_it_is_trusted(family, kind):
    with tempfile.TemporaryDirectory() as folder, socket.socket(family, kind) as server:
        server.bind(("127.0.0.1", 0) if family == socket.AF_INET else f"{folder}/server")
        if kind == socket.SOCK_STREAM:
            server.listen()
        script = (
            f"import socket\nwith socket.socket({family:d}, {kind:d}) as client:\n"
            f"    client.connect({server.getsockname()!r})\n    client.send(b'hello')\n{SCRIPT}"
        )
        assert "pass --trust" in complaint(script)
        assert not select.select([server], [], [], 0)[0]
        imported(script, options=["--trust"])
        assert select.select([server], [], [], 60)[0]


@needs_landlock
def test_a_script_signals_no_other_process():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        assert "pass --trust" in complaint(f"import os\nos.kill({bystander.pid}, 15)\n{SCRIPT}")
    assert bystander.returncode == 0


@needs_landlock
def test_a_script_reads_what_it_is_given_and_writes_to_a_folder_that_goes(tmp_path, monkeypatch):
    work, temporary = tmp_path / "work", tmp_path / "tmp"
    work.mkdir(), temporary.mkdir()
    (work / "size.txt").write_text("7")
    monkeypatch.chdir(work)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    imported(
        "import tempfile, threading\nassert open('size.txt').read() == '7'\n"
        "saver = threading.Thread(target=torch.save, args=(torch.ones(2), 'saved.pt'))\n"
        "saver.start(), saver.join()\nassert torch.load('saved.pt').sum() == 2\n"
        f"tempfile.mkstemp()\nprint(file=open('/dev/null', 'w'))\n{SCRIPT}",
        options=["--read", "size.txt"],
    )
    assert os.listdir(work) == ["size.txt"] and not os.listdir(temporary)


@needs_landlock
@pytest.mark.parametrize(
    "read",
    [
        "open('mine.py').read()",
        "open(folder + '/mine.py').read()",
        "sys.path.append(folder); import mine",
        "os.symlink(folder + '/mine.py', 'link'); open('link').read()",
        "subprocess.run(['cat', 'mine.py'], stdout=subprocess.PIPE).returncode and open('mine.py')",
    ],
)
def test_a_script_reads_no_file_of_the_users_without_leave(read, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("size = 7")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    script = f"import os, subprocess, sys\nfolder = {str(tmp_path)!r}\n{read}\n{SCRIPT}"
    told = complaint(script)
    assert "script.py:3: PermissionError" in told and "--read" in told
    imported(script, options=["--read", str(tmp_path)])


def test_a_path_to_read_must_exist():
    assert "missing.pt: No such file" in complaint(SCRIPT, options=["--read", "missing.pt"])


@needs_landlock
def test_what_a_script_starts_ends_with_it():
    # The import reads the script's output to its end, which this process would put off.
    imported(f"import os, signal\nif os.fork() == 0:\n    signal.pause()\n{SCRIPT}")


@needs_landlock
def test_a_script_that_ends_its_process_is_an_error():
    assert "ended its process (Killed)" in complaint("import os\nos.kill(os.getpid(), 9)")


@needs_landlock
def test_a_script_can_not_steer_the_terminal():
    told = complaint(r"print('\x1b[2J'); raise ValueError('\x1b[2J')")
    assert told.count(r"\x1b[2J") == 2 and "\x1b" not in told


@needs_landlock
def test_a_script_ends_when_the_import_is_stopped(tmp_path):
    script, temporary = tmp_path / "script.py", tmp_path / "tmp"
    script.write_text("import os, signal\nprint('pid', os.getpid())\nsignal.pause()")
    temporary.mkdir()
    command = [sys.executable, "-m", "fissure._importer", script, "--out", tmp_path / "out"]
    environment = {**os.environ, "TMPDIR": str(temporary)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as importer:
        pid = next(line for line in importer.stderr if line.startswith("pid")).split()[1]
        importer.terminate()
        assert "stopped" in importer.stderr.read()
    assert importer.returncode == 2
    assert not os.path.exists(f"/proc/{pid}") and not os.listdir(temporary)


def test_where_the_kernel_can_not_confine_it_a_script_runs_only_if_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr(confinement, "landlock_version", lambda: 0)
    script = f"open('{tmp_path}/ran', 'w').close()\n{SCRIPT}"
    assert "pass --trust" in complaint(script, options=[])
    assert not (tmp_path / "ran").exists()
    imported(script, options=["--trust"])
    assert (tmp_path / "ran").exists()
