"""Starting and ending worker processes safely."""

import contextlib
import multiprocessing
import os
import sys
import threading

import psutil


def uses_fork() -> bool:
    return (multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]) == "fork"


def can_start_workers() -> bool:
    """Spawned workers re-import the main script, which may lack a __main__ guard."""
    is_user_script = hasattr(sys.modules["__main__"], "__file__") and "pipeline.cli.process" not in sys.modules
    return not multiprocessing.current_process().daemon and (uses_fork() or not is_user_script)


def exit_when_parent_exits(parent_pid: int) -> None:
    """Terminate this process when `parent_pid` terminates, including by SIGKILL."""

    def wait_for_parent() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(parent_pid).wait()
        os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()
