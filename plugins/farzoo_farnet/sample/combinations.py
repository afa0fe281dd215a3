"""Which labels occur together, and how often."""

TABLE_2: dict[tuple[str, ...], int] = {
    ("normal",): 100,
    ("russeting",): 80,
    ("mild rot",): 80,
    ("severe rot",): 80,
    ("cracking",): 80,
    ("shriveled",): 80,
    ("peeling",): 80,
    ("bird pecking",): 80,
    ("russeting", "peeling"): 200,
    ("russeting", "cracking"): 200,
    ("mild rot", "peeling"): 200,
    ("mild rot", "cracking"): 200,
    ("peeling", "bird pecking"): 200,
    ("shriveled", "peeling"): 200,
    ("russeting", "mild rot", "peeling"): 20,
    ("russeting", "cracking", "peeling"): 20,
    ("mild rot", "cracking", "peeling"): 15,
    ("severe rot", "cracking", "bird pecking"): 15,
}


def combinations(images: int) -> list[tuple[str, ...]]:
    """The labels of each image, in the table's proportions. The largest remainders take what is left over."""
    total = sum(TABLE_2.values())
    whole = [labels for labels, count in TABLE_2.items() for _ in range(count * images // total)]
    by_remainder = sorted(TABLE_2, key=lambda labels: TABLE_2[labels] * images % total, reverse=True)
    return whole + by_remainder[: images - len(whole)]
