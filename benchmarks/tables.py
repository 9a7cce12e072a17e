"""Tables as docs/results.md has them."""


def print_table(rows: list[list[str]]) -> None:
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print(f"| {' | '.join(row)} |".replace("*", r"\*"))
    print(flush=True)
