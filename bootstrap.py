"""Install jbgs into .venv, then run the demo or the tests. Needs only Python."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
TASKS = {"demo": ("", ["jbgs", "demo"]), "test": ("[test]", ["pytest", "-n", "2", str(ROOT)])}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    arguments, rest = parser.parse_known_args()
    if sys.version_info < (3, 15):
        parser.error("jbgs needs Python 3.15 or later")
    extras, command = TASKS[arguments.task]
    python = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(ROOT / ".venv", with_pip=True, symlinks=os.name != "nt")
    print("Installing into .venv", flush=True)
    installed = subprocess.call([python, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}{extras}"])
    return installed or subprocess.call([python, "-m", *command, *rest])


if __name__ == "__main__":
    sys.exit(main())
