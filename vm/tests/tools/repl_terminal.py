"""Runs a command on a terminal of its own, types on it, and prints how the command ended.

Usage: repl_terminal.py STEPS COMMAND... STEPS is a JSON list of pairs: the text to wait for, and the keys to type then.
It fails with all that the terminal has shown if a text does not come, or if the terminal is left in another mode.
"""

import json
import os
import pty
import select
import signal
import sys
import termios

child, terminal = pty.fork()
if child == 0:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execv(sys.argv[2], sys.argv[2:])

shown = b""
seen = 0


def fail(reason):
    os.kill(child, signal.SIGKILL)
    sys.exit(f"{reason}: {shown!r}")


def read_more():
    global shown
    if not select.select([terminal], [], [], 60)[0]:
        fail("nothing more comes")
    try:
        more = os.read(terminal, 4096)
    except OSError:
        return False
    shown += more
    return bool(more)


for text, keys in json.loads(sys.argv[1]):
    while (found := shown.find(text.encode(), seen)) < 0:
        if not read_more():
            fail(f"{text!r} never came")
    seen = found + len(text.encode())
    os.write(terminal, keys.encode())
while read_more():
    pass
if not termios.tcgetattr(terminal)[3] & termios.ECHO:
    fail("the terminal is left raw")
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
