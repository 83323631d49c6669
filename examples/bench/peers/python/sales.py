"""Reads a CSV file into objects, with `decode FILE` all at once or with `open FILE` row by row, and adds them up."""

import csv
import sys
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(slots=True)
class Sale:
    id: int
    customer: str
    quantity: int
    price: float
    note: str | None


def main() -> None:
    mode, path = sys.argv[1:]
    with open(path, encoding="utf-8", newline="") as file:
        sales: Iterable[Sale] = (
            Sale(int(row["id"]), row["customer"], int(row["quantity"]), float(row["price"]), row["note"] or None)
            for row in csv.DictReader(file)
        )
        if mode == "decode":
            sales = list(sales)
        print(sum(s.id + len(s.customer) + int(s.quantity * s.price) + len(s.note or "") for s in sales))


if __name__ == "__main__":
    main()
