"""Takes from this process, for good, the right to change anything outside one folder.

Landlock says where it may write, and which files it may read. A seccomp filter allows only the
system calls that computing and files need, which shuts what Landlock leaves open: sockets of every
kind, a file's mode, owner and times, signals to others, and the terminal. Both are inherited by any
process that it starts.
"""

import ctypes
import errno
import os
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)

# From <linux/prctl.h>, <linux/landlock.h>, <linux/seccomp.h> and <linux/filter.h>, for x86-64.
_PRCTL, _SET_PARENT_DEATH_SIGNAL, _SET_SECCOMP, _SET_NO_NEW_PRIVILEGES = 157, 1, 22, 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _READ_FILE, _REMOVE_AND_MAKE, _MOVE = 1 << 1, 1 << 2, 0b111111111 << 4, 1 << 13
_MAKE_DEVICE = 1 << 6 | 1 << 11
_X86_64, _ALLOW, _FAIL_WITH = 0xC000003E, 0x7FFF0000, 0x00050000
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
# The C library falls back from calls this new to older ones, if it is told that they don't exist.
_FIRST_RECENT_CALL = 424

_ALLOWED = """
    read 0  write 1  close 3  stat 4  fstat 5  lstat 6  poll 7  lseek 8  pread64 17  pwrite64 18
    readv 19  writev 20  access 21  pipe 22  select 23  dup 32  dup2 33  sendfile 40  flock 73
    fsync 74  fdatasync 75  ftruncate 77  getdents 78  getcwd 79  chdir 80  fchdir 81  rename 82
    mkdir 83  rmdir 84  creat 85  link 86  unlink 87  symlink 88  readlink 89  umask 95  statfs 137
    fstatfs 138  getdents64 217  fadvise64 221  epoll_wait 232  epoll_ctl 233  mkdirat 258
    newfstatat 262  unlinkat 263  renameat 264  linkat 265  symlinkat 266  readlinkat 267
    faccessat 269  pselect6 270  ppoll 271  epoll_pwait 281  eventfd2 290  epoll_create1 291
    dup3 292  pipe2 293  renameat2 316  memfd_create 319  statx 332  close_range 436  faccessat2 439

    mmap 9  mprotect 10  munmap 11  brk 12  mremap 25  msync 26  madvise 28  get_mempolicy 239

    rt_sigaction 13  rt_sigprocmask 14  rt_sigreturn 15  pause 34  alarm 37  setitimer 38
    rt_sigtimedwait 128  rt_sigsuspend 130  sigaltstack 131  restart_syscall 219

    sched_yield 24  fork 57  vfork 58  execve 59  exit 60  wait4 61  arch_prctl 158  futex 202
    set_tid_address 218  exit_group 231  waitid 247  set_robust_list 273  membarrier 324  rseq 334

    nanosleep 35  getpid 39  uname 63  gettimeofday 96  getrlimit 97  getrusage 98  sysinfo 99
    times 100  getuid 102  getgid 104  geteuid 107  getegid 108  getppid 110  getpgrp 111
    getgroups 115  gettid 186  time 201  sched_getaffinity 204  clock_gettime 228  clock_getres 229
    clock_nanosleep 230  getcpu 309  getrandom 318
"""
_ALL_BITS = 0xFFFFFFFF


def _allowed_if() -> dict[int, tuple[int, int, list[int]]]:
    """By call: which argument is looked at, which of its bits, and what they may be."""
    # Before Linux 6.2, Landlock lets a file be emptied by opening it for reading with O_TRUNC.
    modes = [os.O_RDONLY, *(m | t for m in (os.O_WRONLY, os.O_RDWR) for t in (0, os.O_TRUNC))]
    return {
        2: (1, os.O_ACCMODE | os.O_TRUNC, modes),  # open
        257: (2, os.O_ACCMODE | os.O_TRUNC, modes),  # openat
        16: (1, _ALL_BITS, [0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451]),  # ioctl: TCGETS, FIO*
        72: (1, _ALL_BITS, [*range(8), 1030]),  # fcntl: copies, flags and locks
        56: (0, 0x7E028000, [0]),  # clone: no new namespace, and no other parent
        62: (0, _ALL_BITS, [os.getpid()]),  # kill
        234: (0, _ALL_BITS, [os.getpid()]),  # tgkill
        302: (0, _ALL_BITS, [0]),  # prlimit64: its own
    }


def _call(number: int, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(a) if isinstance(a, int) else a for a in (number, *arguments)]
    result: int = _libc.syscall(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def landlock_version() -> int:
    """0 if the kernel has none, or has it switched off."""
    try:
        return _call(_CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def end_with_parent(signal: int) -> None:
    _call(_PRCTL, _SET_PARENT_DEATH_SIGNAL, signal, 0, 0, 0)


def confine(scratch: Path, readable: Iterable[Path]) -> None:
    """The process must have one thread, and no open file that the script may not write."""
    _call(_PRCTL, _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _restrict_files(scratch, readable)
    steps = b"".join(struct.pack("HBBI", *step) for step in _filter())
    program = ctypes.create_string_buffer(steps)
    _call(_PRCTL, _SET_SECCOMP, 2, struct.pack("HP", len(steps) // 8, ctypes.addressof(program)))


def _restrict_files(scratch: Path, readable: Iterable[Path]) -> None:
    handled = _READ_FILE | _WRITE_FILE | _REMOVE_AND_MAKE | (_MOVE if landlock_version() > 1 else 0)
    ruleset = _call(_CREATE_RULESET, struct.pack("Q", handled), 8, 0)
    rules = [(scratch, handled & ~_MAKE_DEVICE), (Path(os.devnull), _READ_FILE | _WRITE_FILE)]
    rules += [(path, _READ_FILE) for path in readable if os.path.exists(path)]
    for path, rights in rules:
        place = os.open(path, os.O_PATH)
        _call(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, place), 0)
        os.close(place)
    _call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _filter() -> Iterator[tuple[int, int, int, int]]:
    """Classic BPF: an operation, the steps to skip if a test holds and if not, and an operand."""
    allow, deny = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _FAIL_WITH | errno.EPERM)
    yield from [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _X86_64), deny, (_LOAD, 0, 0, 0)]
    for number in _ALLOWED.split()[1::2]:
        yield from [(_IF_EQUAL, 0, 1, int(number)), allow]
    for call, (argument, bits, values) in _allowed_if().items():
        yield (_IF_EQUAL, 0, 2 * len(values) + 3, call)
        yield from [(_LOAD, 0, 0, 16 + 8 * argument), (_AND, 0, 0, bits)]
        for value in values:
            yield from [(_IF_EQUAL, 0, 1, value), allow]
        yield deny
    yield from [(_IF_AT_LEAST, 1, 0, _FIRST_RECENT_CALL), deny]
    yield (_RETURN, 0, 0, _FAIL_WITH | errno.ENOSYS)
