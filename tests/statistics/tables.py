"""Published rater tables: a word for each case, a character for each read, `.` where it is missing.

`word*n` stands for n such cases.
"""

import numpy as np

from polypdesk.core.statistics.reads import Reads


def table(text, *, categories, readers=None, group=None):
    rows = []
    for word in text.split():
        pattern, _, times = word.partition("*")
        rows += [[-1 if mark == "." else int(mark) - 1 for mark in pattern]] * int(times or 1)
    return from_grid(rows, categories=categories, readers=readers, group=group)


def from_grid(rows, *, categories, readers=None, group=None):
    grid = np.array(rows)
    case, column = np.nonzero(grid >= 0)
    reader = column if readers is None else np.array(readers)[column]
    group = np.arange(len(grid)) if group is None else group
    return Reads.of(case, reader, grid[case, column], categories=categories, group=group)


# Fleiss, Psychol Bull 1971;76:378.
FLEISS = table(
    """444444 222555 233335 555555*4 222444 113333 333355 113334 114444*2 144444*2 124444 222333
    224445 333335 111455 111112 224444*2 133555 244444 224555 144445 222224 111155 133333""",
    categories=5,
)
# Krippendorff, Computing Krippendorff's Alpha-Reliability, 2011.
KRIPPENDORFF = table("11.1 2232 3333*2 2222*2 1234 4444 1121 .555 ..11 .3..", categories=5)
# Gwet's R package irrCAC: cac.raw4raters, distrib.6raters and cont3x3abstractors.
GWET_FOUR = table("11.1 2232 3333*2 2222*2 1234 4444 1121 .555 ..11 ..3.", categories=5)
GWET_SIX = table(
    """444444 222555 233335 555555*2 222444 113333 333355 113334 114444 144444*2 124444 222333
    224445""",
    categories=5,
)
GWET_ABSTRACTORS = table("11*13 22*20 23*7 32*4 33*56", categories=3)
# Dawid and Skene, Appl Stat 1979;28:20. The first anaesthetist saw each form three times.
ANAESTHETISTS = table(
    """1111111*12 3334334 1122122 2223121 2223222*2 2223322 1222111 3333433 2222223 2322223 4444444
    2223343 2223212 1211111*2 1112111 2222221*2 2221322 2222222*3 2212222 2322222*2 1121121 3333233
    2223232 4334343 2212232 2323233 3333432 1212111""",
    categories=4,
    readers=[1, 1, 1, 2, 3, 4, 5],
)
# Holmquist et al. 1967, through Landis and Koch 1977: grades 1-2 against 3-5.
PATHOLOGISTS = table(
    """2221222*5 1111111*34 2222222*16 2212112 1111211*2 2221212*13 2212222*3 1211212*5 1211112
    2222212*10 2211212*7 2111111*2 1211111*6 1211211*4 2212212*2 2121212 2211211*2 2211111*2 2211222
    2211112""",
    categories=2,
)
