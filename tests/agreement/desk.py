"""Short ways to enter a study's reads and to look up its figures."""

from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.agreement import overview, report
from polypdesk.core.agreement.cache import analyse
from polypdesk.core.agreement.exhibits import Figure, as_table
from polypdesk.core.agreement.selection import Selection
from polypdesk.core.intake.reads import add_reads, bare_read
from polypdesk.core.library import editing
from polypdesk.core.report import Report
from polypdesk.core.review import evidence, verdicts
from polypdesk.db.tables import Case
from polypdesk.db.terms import Answer, Level

LETTERS = dict(zip("NHSACO?", Answer, strict=True))


class Desk:
    """Readers whose name starts with n are novices. Cases are known by their number."""

    def __init__(self, clinic, frames=0, **terms):
        self.clinic, self.study = clinic, clinic.study(**terms)
        if frames:
            clinic.cases(self.study, frames)

    def enter(self, reader, answers, **more):
        """A letter for each case, and a dot for one that was not read."""
        level = Level.NOVICE if reader.startswith("n") else Level.EXPERT
        rows = [
            bare_read(f"lesion-{number}", reader, level, LETTERS[letter])._replace(**more)
            for number, letter in enumerate(answers)
            if letter != "."
        ]
        self.store(rows)

    def store(self, rows):
        outcome = Report()
        self.clinic.do(add_reads, OPERATOR, self.study, rows, outcome, name="reads.csv")
        assert not outcome.refused

    def panel(self, **answers):
        for reader, letters in answers.items():
            self.enter(reader, letters)

    def case(self, number):
        named = select(Case).filter_by(study_id=self.study.id, name=f"lesion-{number}")
        return self.clinic.all(named)[0]

    def ids(self, *numbers):
        return [self.case(number).id for number in numbers]

    def histology(self, answers):
        texts = {"O": "lipoma", "C": "adenocarcinoma", "N": "normal mucosa"}
        for number, letter in enumerate(answers):
            if letter != ".":
                self.clinic.histology(self.case(number), texts.get(letter, LETTERS[letter].value))

    def edit(self, number, **details):
        case = self.case(number)
        self.clinic.do(editing.edit, OPERATOR, case, case.name, editing.Details(**details))

    def judge(self, reviewer, number, **judgement):
        case = self.case(number)
        stamp = self.clinic.do(evidence.stamp_of, case)
        ruling = verdicts.Judgement(stamp=stamp, reason="looked", **judgement)
        self.clinic.do(verdicts.judge, reviewer, case, ruling)

    def analysis(self, user=OPERATOR, **selection):
        wanted = Selection.of({"identified": True} | selection)
        return self.clinic.do(analyse, user, self.study, wanted)

    def agreement(self, panel="all", **selection):
        return overview.by_panel(self.analysis(**selection))[panel]

    def exhibit(self, key, **selection):
        analysis = self.analysis(**selection)
        every = (each for name in report.SECTIONS for each in report.section(analysis, name))
        return next(each for each in every if each.key == key)

    def rows(self, key, **selection):
        """A table's rows as dictionaries, with each figure's bare value."""
        table = as_table(self.exhibit(key, **selection))
        return [
            {
                column: cell.estimate.value if isinstance(cell, Figure) else cell
                for column, cell in zip(table.columns, row, strict=True)
            }
            for row in table.rows
        ]

    def column(self, key, column, **selection):
        return {row["Who"]: row[column] for row in self.rows(key, **selection)}

    def behind(self, key, row, column, **selection):
        """The case ids that a click on a cell opens, in each of its sets."""
        heatmap = self.exhibit(key, **selection)
        found = heatmap.cases(heatmap.rows.index(row), heatmap.columns.index(column))
        return [ids.tolist() for ids in found.values()]
