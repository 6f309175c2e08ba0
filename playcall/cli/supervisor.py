"""Run a command for as long as our standard input stays open: `python supervisor.py COMMAND...`.

The system closes a pipe however its writer ends, so the command is stopped even when the writer is killed.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading

PR_SET_PDEATHSIG = 1


def die_with_parent() -> None:
    """On Linux, stops the command even if this supervisor is killed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def main() -> None:
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, umask=0o077, preexec_fn=die_with_parent)

    def kill_when_input_closes() -> None:
        os.read(sys.stdin.fileno(), 1)
        child.kill()

    signal.signal(signal.SIGTERM, lambda *_: child.kill())
    threading.Thread(target=kill_when_input_closes, daemon=True).start()
    sys.exit(child.wait())


if __name__ == "__main__":
    main()
