"""Install bayes_emul into `.venv` beside this file, then run its demo or its tests.

    python3 bootstrap.py demo
    python3 bootstrap.py test [pytest arguments]

Any Python 3 can start it, but it installs with the one that `.python-version` names. It changes
nothing outside this folder but caches.
"""

import argparse
import os
import shutil
import subprocess
import sys

ROOT = os.path.dirname(os.path.abspath(__file__))
ENVIRONMENT = os.path.join(ROOT, ".venv")
PROGRAMS = os.path.join(ENVIRONMENT, "Scripts" if os.name == "nt" else "bin")
# For each action: what pip installs, and the module that is then run.
ACTIONS = {
    "demo": (".", ["bayes_emul", "demo"]),
    "test": (".[test]", ["pytest", "--numprocesses=2", "--dist=loadfile"]),
}


def run(*command):
    """Run a command in the project's folder, and stop with its status if it fails."""
    status = subprocess.call(command, cwd=ROOT)
    if status:
        sys.exit(status)


def find_python():
    """The interpreter that `.python-version` names, for which every dependency has a wheel."""
    with open(os.path.join(ROOT, ".python-version")) as file:
        wanted = file.read().strip()
    if sys.version.startswith(wanted + "."):
        return sys.executable
    return shutil.which("python" + wanted) or sys.exit(
        "Install Python " + wanted + " and run this with it; this is " + sys.version.split()[0]
    )


def version_of(python):
    """As the interpreter prints it, without the patch number."""
    return subprocess.check_output([python, "-V"], cwd=ROOT).split(b".")[:2]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=sorted(ACTIONS))
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the action")
    options = parser.parse_args()
    base = find_python()
    requirement, module = ACTIONS[options.action]
    python = os.path.join(PROGRAMS, "python")
    print("Installing into " + ENVIRONMENT + " (a few minutes the first time)", file=sys.stderr)
    if os.path.exists(python) and version_of(python) != version_of(base):
        sys.exit("Another Python made " + ENVIRONMENT + ". Delete it, and run this again.")
    run(base, "-m", "venv", ENVIRONMENT)
    run(python, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-e", requirement)
    run(python, "-m", *module, *options.arguments)
    print("The command is now at " + os.path.join(PROGRAMS, "bayes-emul"), file=sys.stderr)


if __name__ == "__main__":
    main()
