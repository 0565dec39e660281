"""A model beside the experts and the novices, on the same cases."""

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.agreement.exhibits import Table, Value, percent
from polypdesk.core.models.scores import Scored
from polypdesk.core.network.examples import CLASSES
from polypdesk.core.statistics.accuracy import Accuracy, accuracy
from polypdesk.core.statistics.reads import Reads
from polypdesk.db.columns import arrays, bit, place_in
from polypdesk.db.statements import among
from polypdesk.db.tables import Assignment, Read, User
from polypdesk.db.terms import Answer, Level, Role, Source


def beside_readers(session: Session, reviewer: User, rows: Scored) -> Table:
    """`rows` are those that the reviewer may see. Only histology can judge both sides fairly."""
    require(reviewer, Role.REVIEWER)
    key, title = "model-readers", "Beside the readers"
    verified = rows.labelled_by(Source.HISTOLOGY)
    note = (
        "Against histology."
        if verified
        else "No case has histology, so this is agreement with labels that the experts themselves "
        "made, which favours them."
    )
    model = verified or rows
    coded = place_in(Answer, Read.answer)
    unaided = select(bit(Read.level == Level.EXPERT, 0), Read.case_id, Read.reader_id, coded)
    unaided = unaided.join_from(Assignment, Read, Read.id == Assignment.unaided_read_id).where(
        among(session, Assignment.case_id, model.case_id.tolist()),
        Assignment.round == 1,
        Read.answer != Answer.CANNOT_ASSESS,
    )
    expert, read_cases, reader, answer = arrays(session, unaided)
    if not len(answer):
        return Table(key, title, "Nobody has made an unaided read of these cases.")
    panels: dict[tuple[int, ...], dict[str, Accuracy]] = {}
    for level in Level:
        if (own := expert == (level is Level.EXPERT)).any():
            at = model.case_id.searchsorted(read_cases[own])
            reads = Reads.of(
                at, reader[own], answer[own], categories=len(Answer), group=model.group
            )
            cases = tuple(np.unique(at).tolist())
            panels.setdefault(cases, {})[f"{level.title()}s"] = accuracy(reads, model.label)

    def line(name: str, scored: Accuracy) -> list[Value]:
        found = [percent(scored.by_category[each].sensitivity) for each in model.present]
        return [name, scored.counts.cases, scored.counts.reads, percent(scored.overall), *found]

    table = []
    for cases, levels in panels.items():
        name = "Model" if len(panels) == 1 else f"Model, on the {next(iter(levels)).lower()}' cases"
        table.append(line(name, model[list(cases)].accuracy))
        table += [line(name, each) for name, each in levels.items()]
    right = "Accuracy" if verified else "Agreement"
    found_of = [f"{CLASSES[each].title()} found" for each in model.present]
    note += (
        " Readers count with their unaided first reads, less 'cannot assess'. If they judged whole "
        "videos and the model chosen stills, the comparison is not like for like."
    )
    columns = "Who", "Cases", "Reads", right, *found_of
    return Table(key, title, note, columns, table, plotted=[right])
