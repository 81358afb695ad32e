"""engines.py MANNER: a Gomocup engine that takes the first free cell, and misbehaves in its second game."""

import sys
import time
from pathlib import Path

if __name__ == "__main__":
    manner = sys.argv[1]
    for line in sys.stdin.buffer:
        assert line.endswith(b"\r\n")
        word, *rest = line.decode().split()
        if word == "START":
            size = int(rest[0])
            print("ERROR too small" if manner == "fussy" else "MESSAGE hello\n\nOK", flush=True)
        elif word == "BOARD":
            stones = {}
        elif word[0].isdigit():
            x, y, owner = map(int, word.split(","))
            stones[x, y] = owner
        elif word == "DONE":
            assert list(stones.values())[::-1] == [2 - ply % 2 for ply in range(len(stones))]
            free = [f"{x},{y}" for y in range(size) for x in range(size) if (x, y) not in stones]
            if len(stones) == 3 and not Path("misbehaved").exists():
                Path("misbehaved").touch()
                time.sleep(60 * (manner == "hang"))
                free[0] = {"crash": None, "taken": "{},{}".format(*next(iter(stones))), "outside": f"{size},0"}.get(
                    manner, free[0]
                )
            print(f"DEBUG thinking\r\n{free[0].strip()}", flush=True)
        elif word == "END":
            break
