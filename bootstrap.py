"""Install bayes_emul into `.venv` beside this file, then run its demo or its tests.

    python3 bootstrap.py demo
    python3 bootstrap.py test [pytest arguments]

It needs only Python 3.11 or later, and changes nothing outside this folder but caches.
"""

import argparse
import os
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=sorted(ACTIONS))
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the action")
    options = parser.parse_args()
    if sys.version_info < (3, 11):  # noqa: UP036 - this script is what meets older Pythons
        sys.exit("bayes_emul needs Python 3.11 or later; this is " + sys.version.split()[0])

    requirement, module = ACTIONS[options.action]
    python = os.path.join(PROGRAMS, "python")
    print("Installing into " + ENVIRONMENT + " (a few minutes the first time)", file=sys.stderr)
    run(sys.executable, "-m", "venv", ENVIRONMENT)
    run(python, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-e", requirement)
    run(python, "-m", *module, *options.arguments)
    print("The command is now at " + os.path.join(PROGRAMS, "bayes-emul"), file=sys.stderr)


if __name__ == "__main__":
    main()
