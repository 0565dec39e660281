"""What is kept between visits, and mended after each change, is what a fresh look would find."""

import random
from contextlib import suppress

import pytest
from sqlalchemy import select, update

from polypdesk.core import audit, studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.agreement import cache
from polypdesk.core.agreement.loading import load
from polypdesk.core.agreement.selection import Selection
from polypdesk.core.errors import Refused
from polypdesk.core.home import open_home
from polypdesk.core.library import editing, erasure
from polypdesk.core.practice import teaching
from polypdesk.core.reading import blinding, queue, reads
from polypdesk.core.reading.masked_cases import masked_cases
from polypdesk.core.review.queue import count_waiting, waits
from polypdesk.core.revisions import revision
from polypdesk.core.settings import Settings
from polypdesk.db.tables import Case
from polypdesk.db.terms import Answer, CaseStatus, Level, ReadKind, Role
from tests.harness.clinic import Clinic, jpeg
from tests.review.panel import judge

ANSWERS = list(Answer)[:4]


def listed(records):
    """Whatever the order of the reads and the numbers of their findings."""
    columns = {name: column.tolist() for name, column in vars(records.reads).items()}
    columns["findings"] = [str(records.findings[at]) for at in columns["findings"]]
    cases = {name: column.tolist() for name, column in vars(records.cases).items()}
    return cases, sorted(zip(*columns.values(), strict=True)), records.excluded


def check(clinic, user, study):
    with clinic.home.db.read() as session:
        kept = cache.analyse(session, user, study, Selection()).records
        assert listed(kept) == listed(load(session, study))
        hidden = select(Case.id).where(Case.study_id == study.id, blinding.masked(session, user))
        masked = masked_cases(session, user, study, revision(session)).tolist()
        assert masked == sorted(session.scalars(hidden))
        waiting = select(Case).where(Case.study_id == study.id, Case.id.not_in(masked))
        assert count_waiting(session, user, study) == sum(map(waits, session.scalars(waiting)))
    return kept, masked


def test_after_any_changes_the_kept_reads_and_mask_are_the_fresh_ones(clinic, monkeypatch):
    chance, loads = random.Random(0), []
    monkeypatch.setattr(queue, "_chance", chance)
    monkeypatch.setattr(reads, "_chance", chance)
    monkeypatch.setattr("polypdesk.core.agreement.loading.SLICES", {"sqlite": 16, "postgresql": 8})
    monkeypatch.setattr("polypdesk.core.review.queue.FEW", 0)
    monkeypatch.setattr(cache, "load", lambda *given: loads.append(1) or load(*given))
    terms = {"fields": ("sano",), "novices": 1, "repeat_share": 0.3}
    ours, twin = clinic.study(**terms), clinic.study("Twin", experts=1, quorum=1)
    clinic.cases(ours, 12)
    clinic.files(twin, {f"{n}.jpg": jpeg(n) for n in range(4)})
    clinic.do(lambda session: session.execute(update(Case).values(shuffle=Case.id / 100)))
    rae, boss = clinic.user("rae", ours, role=Role.REVIEWER), clinic.user("b", role=Role.REVIEWER)
    clinic.do(studies.enrol, OPERATOR, twin, rae, Level.EXPERT)
    seats = [(rae, ours), (rae, twin), (clinic.user("tom", twin), twin)]
    seats += [(clinic.user("ann", ours), ours), (clinic.user("nia", ours, Level.NOVICE), ours)]
    turns = [(who, each) for who, at in seats for each in clinic.lease(who, at).assignments]

    def read(case, other):
        (who, turn), kind = chance.choice(turns), chance.choices(list(ReadKind), [6, 1, 1])[0]
        answer = chance.choice(ANSWERS) if kind is ReadKind.ANSWER else None
        findings = {"sano": chance.choice(["I", "II", "IIIA"])} if turn.study_id == ours.id else {}
        clinic.deliver(who, [clinic.submission(turn, answer, kind=kind, findings=findings)])

    def show(case, other):
        (who, turn), where = chance.choice(turns), chance.choice(["suggestion"] * 3 + ["library"])
        if clinic.all(select(Case.id).filter_by(id=turn.case_id)):
            clinic.do(blinding.expose, who, [turn.case_id], where=where)

    def rule(case, other):
        action = chance.choice(["decide", "decide", "reread", "exclude", "reopen"])
        terms = {"answer": chance.choice(ANSWERS), "histology_aside": chance.random() < 0.3}
        judge(clinic, boss, case, action=action, **(terms if action == "decide" else {}))

    def edit(case, other):
        for each in case, other:
            clinic.do(editing.edit, OPERATOR, each, each.name, editing.Details(patient=case.code))

    narrow = [
        *[read] * 6,
        *[show, rule] * 2,
        lambda case, _: clinic.histology(case, chance.choice(["TA", "HP", "normal mucosa", "-"])),
        lambda case, _: clinic.do(teaching.set_aside, OPERATOR, ours, [case.id], giving_up=1),
    ]
    wide = [
        edit,
        lambda case, other: clinic.do(editing.merge, OPERATOR, [case.code, other.code]),
        lambda case, _: erasure.erase(clinic.home, OPERATOR, ours, case=case.code),
    ]
    seen = set()
    for step in range(1, 41):
        current = select(Case).where(Case.study_id == ours.id, Case.status != CaseStatus.REPLACED)
        changes = chance.choices(narrow, k=3) + ([] if step % 10 or step > 30 else [wide.pop()])
        for change in changes:
            with suppress(Refused):
                change(*chance.sample(clinic.all(current.order_by(Case.id)), 2))
        records, masked = check(clinic, rae, ours)
        seen.add(str((listed(records), masked)))
    assert len(loads) <= 4
    assert len(seen) > 25


@pytest.mark.sqlite_only
def test_a_skipped_repeat_is_masked_again_when_its_reader_takes_it_back(clinic, monkeypatch):
    monkeypatch.setattr(reads._chance, "random", lambda: 0)
    monkeypatch.setattr(reads, "REPEAT_GAP", (0, 0))
    study = clinic.study(repeat_share=0.5)
    [case], rae = clinic.cases(study, 1), clinic.user("rae", study, role=Role.REVIEWER)
    clinic.answer(rae, clinic.lease(rae, study).assignments[0])
    clinic.answer(rae, clinic.lease(rae, study).assignments[0], None, kind=ReadKind.SKIP)
    assert check(clinic, rae, study)[1] == []
    clinic.do(queue.retry_skipped, rae, study)
    assert check(clinic, rae, study)[1] == [case.id]


@pytest.fixture
def on_postgresql(postgres_server, postgresql_template, tmp_path):
    url = postgres_server.new_database(postgresql_template)
    home = open_home(Settings(home=tmp_path, database_url=url))
    yield Clinic(home)
    home.db.engine.dispose()


@pytest.mark.parametrize("late", ["read", "event"])
def test_a_change_that_commits_after_a_younger_one_is_not_missed(on_postgresql, late):
    clinic = on_postgresql
    ours, other = clinic.study(), clinic.study("Other")
    [case], _ = clinic.cases(ours, 1), clinic.cases(other, 1)
    ann, ben = clinic.user("ann", ours), clinic.user("ben", other)
    sent = clinic.submission(clinic.lease(ann, ours).assignments[0])
    with clinic.home.db.write() as slow:
        if late == "read":
            reads.submit(slow, [(ann, [sent])])
        else:
            editing.exclude(slow, OPERATOR, slow.get(Case, case.id), reason="blurred")
        slow.flush()
        clinic.read(ben, other)
        clinic.do(audit.record, ben, "user.signed_in")
        before, _ = check(clinic, OPERATOR, ours)
    assert listed(check(clinic, OPERATOR, ours)[0]) != listed(before)
