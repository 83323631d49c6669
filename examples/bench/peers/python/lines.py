"""Counts the lines of the given file, and the characters in them."""

import sys


def main() -> None:
    lines = size = 0
    with open(sys.argv[1], encoding="utf-8") as file:
        for line in file:
            lines += 1
            size += len(line)
    print(lines, size - lines)


if __name__ == "__main__":
    main()
