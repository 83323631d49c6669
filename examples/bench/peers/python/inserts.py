"""Inserts the given number of rows into a database file in one transaction, and reads them back."""

import sqlite3
import sys
import tempfile


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        db = sqlite3.connect(f"{folder}/sales.db")
        db.execute("create table sale (id integer primary key, customer text, total real)")
        with db:
            for n in range(int(sys.argv[1])):
                db.execute("insert into sale values (?, ?, ?)", (n, f"customer-{n % 1000}", n / 2))
        sales = db.execute("select id, customer, total from sale").fetchall()
        print(sum(n + len(customer) + int(total) for n, customer, total in sales))


if __name__ == "__main__":
    main()
