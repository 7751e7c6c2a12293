"""A stand-in for an expensive program: hares and foxes, counted every second year.

python3 solver.py deck.in      reads the rates, and writes counts.csv
"""

import sys
from pathlib import Path

lines = Path(sys.argv[1]).read_text().splitlines()
deck = {name.strip(): float(value) for name, value in (line.split("=") for line in lines)}


def change(hares, foxes):
    births = deck["birth"] * hares - deck["predation"] * hares * foxes
    return births, 0.025 * hares * foxes - deck["death"] * foxes


hares, foxes, step = 30.0, 4.0, 0.01
with open("counts.csv", "w") as table:
    print("year,hares,foxes", file=table)
    for year in range(2, 12, 2):
        for _ in range(200):
            first = change(hares, foxes)
            second = change(hares + step / 2 * first[0], foxes + step / 2 * first[1])
            hares, foxes = hares + step * second[0], foxes + step * second[1]
        print(f"{year},{hares},{foxes}", file=table)
