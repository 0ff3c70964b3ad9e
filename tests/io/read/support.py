from holderjax.io.read.selection import select


def samples(table, **chosen):
    """The coordinates and then the value of each row."""
    return select(table, **chosen)[0].read(table)
