"""Studies, who reads in them, and changes of protocol."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Select, select, update
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.links import password_link
from polypdesk.core.accounts.roles import may, require
from polypdesk.core.accounts.users import add_or_adopt
from polypdesk.core.curation import labels
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.names import clean_name, counted, fold
from polypdesk.core.reading.protocol import PRESETS, Preset, Protocol, protocol_of
from polypdesk.core.reading.seats import extra_reads
from polypdesk.db.statements import ACCOUNTS_LOCK, lock
from polypdesk.db.tables import (
    Assignment,
    Case,
    Decision,
    Enrolment,
    ProtocolVersion,
    Study,
    User,
    now,
)
from polypdesk.db.terms import Level, Role, Turn, Verdict


def _visible(user: User) -> Select[Study]:
    if may(user, Role.REVIEWER):
        return select(Study)
    return select(Study).join(Enrolment).where(Enrolment.user_id == user.id, Enrolment.active)


def studies_of(session: Session, user: User) -> Sequence[Study]:
    """Annotators know only of the studies that they read in."""
    return session.scalars(_visible(user).order_by(Study.id.desc())).all()


def get_study(session: Session, user: User, code: str) -> Study:
    study = session.scalar(_visible(user).where(Study.code == code))
    if study is None:
        raise NotFound("There is no such study, or you are not enrolled in it.")
    return study


def study_named(session: Session, user: User, name: str, *, create: bool = False) -> Study:
    if create:
        lock(session, ACCOUNTS_LOCK)
    study = session.scalar(_visible(user).where(Study.folded_name == fold(name)))
    if study is None and not create:
        raise NotFound(f"There is no study named {name!r}.")
    return study or create_study(session, user, name, Preset.TEAM)


def create_study(session: Session, admin: User, name: str, preset: Preset) -> Study:
    require(admin, Role.ADMIN)
    name = clean_name(name, "study")
    lock(session, ACCOUNTS_LOCK)
    if session.scalar(select(Study.id).filter_by(folded_name=fold(name))):
        raise Refused(f"There is already a study named {name!r}.")
    study = Study(name=name, folded_name=fold(name))
    session.add(study)
    session.flush()
    session.add(ProtocolVersion(study_id=study.id, version=1, terms=PRESETS[preset].model_dump()))
    audit.record(session, admin, "study.created", study_id=study.id)
    if preset == Preset.JUST_ME and admin.id is not None:
        enrol(session, admin, study, admin, Level.EXPERT)
    return study


def enrol(session: Session, admin: User, study: Study, user: User, level: Level | None) -> None:
    """Enrol a reader, change their level or, with None, withdraw them. Past reads stay as made."""
    require(admin, Role.ADMIN)
    lock(session, study.id)
    enrolment = session.get(Enrolment, (study.id, user.id))
    if level == (enrolment.level if enrolment and enrolment.active else None):
        return
    enrolment = enrolment or Enrolment(study_id=study.id, user_id=user.id)
    enrolment.level, enrolment.active = level or enrolment.level, level is not None
    session.add(enrolment)
    _end_leases(session, study, reader_id=user.id)
    action = f"reader.enrolled_as_{level}" if level else "reader.withdrawn"
    audit.record(session, admin, action, study_id=study.id, user_id=user.id)


def invite(
    session: Session, admin: User, name: str, role: Role, study: Study | None, level: Level | None
) -> str:
    """Add a user, enrol them if a study is given, and return the path of their invitation."""
    user = add_or_adopt(session, admin, name, role)
    if study:
        enrol(session, admin, study, user, level)
    return password_link(session, admin, user)


def enrolment_of(session: Session, user: User, study: Study) -> Enrolment | None:
    enrolment = session.get(Enrolment, (study.id, user.id))
    return enrolment if enrolment and enrolment.active else None


def set_closed(session: Session, admin: User, study: Study, *, closed: bool) -> None:
    """A closed study hands out no cases. Reads that are still on their way are kept."""
    require(admin, Role.ADMIN)
    study.closed = closed
    audit.record(session, admin, "study.closed" if closed else "study.reopened", study_id=study.id)


def _enrolled(session: Session, study: Study) -> Counter[Level]:
    levels = select(Enrolment.level).join(User)
    return Counter(
        session.scalars(levels.where(Enrolment.study_id == study.id, Enrolment.active, User.active))
    )


def seats_a_case(session: Session, study: Study, level: Level) -> int:
    seats = protocol_of(session, study).seats(level)
    return _enrolled(session, study)[level] if seats is None else seats


def shortfalls(session: Session, study: Study, protocol: Protocol) -> list[str]:
    """The ways in which the enrolled readers cannot meet the protocol."""
    readers = _enrolled(session, study)
    found = []
    for level in Level:
        need = max(protocol.seats(level) or 0, protocol.quorum if level == Level.EXPERT else 0)
        have = readers[level]
        if have < need:
            found.append(
                f"The protocol needs {counted(need, level)}, "
                f"and {have or 'none'} {'is' if have < 2 else 'are'} enrolled."
            )
        elif have and protocol.seats(level) == 0:
            found.append(f"The protocol gives no cases to the enrolled {level}s.")
    return found


@dataclass(frozen=True)
class Effect:
    labels_gained: int
    labels_lost: int
    shortfalls: list[str]


def effect_of(session: Session, admin: User, study: Study, protocol: Protocol) -> Effect:
    """What saving this protocol would do."""
    require(admin, Role.ADMIN)
    _check(protocol)
    same = protocol.quorum == protocol_of(session, study).quorum
    changes = [] if same else labels.changes(session, study, quorum=protocol.quorum)
    return Effect(
        labels_gained=sum(not was.answer and bool(will.answer) for _, was, will in changes),
        labels_lost=sum(bool(was.answer) and not will.answer for _, was, will in changes),
        shortfalls=shortfalls(session, study, protocol),
    )


def change_protocol(session: Session, admin: User, study: Study, protocol: Protocol) -> None:
    require(admin, Role.ADMIN)
    _check(protocol)
    lock(session, study.id)
    session.refresh(study)
    before = protocol_of(session, study)
    if protocol == before:
        return
    version = study.protocol_version = study.protocol_version + 1
    session.add(ProtocolVersion(study_id=study.id, version=version, terms=protocol.model_dump()))
    if (protocol.experts, protocol.novices) != (before.experts, before.novices):
        _end_leases(session, study)
        asked = (Case.extra_reads > 0) | (Decision.verdict == Verdict.REREAD)
        judged = select(Case, Decision).join_from(Case, Decision, labels.STANDING_DECISION)
        for case, decision in session.execute(judged.where(Case.study_id == study.id, asked)):
            case.extra_reads = extra_reads(protocol, decision)
    if protocol.quorum != before.quorum:
        labels.refresh(session, study)
    audit.record(session, admin, "study.protocol_changed", study_id=study.id, version=version)


def _check(protocol: Protocol) -> None:
    if protocol.experts and protocol.quorum > protocol.experts:
        raise Refused(
            f"A quorum of {protocol.quorum} cannot be met by {protocol.experts} expert reads a "
            "case. Lower the quorum or ask for more reads."
        )
    if protocol.experts == 0 and protocol.novices == 0:
        raise Refused("Nobody would read. Ask for at least one read a case.")


def _end_leases(session: Session, study: Study, **which: int) -> None:
    """The queue then hands each out again only if the new terms leave a seat for it."""
    leases = update(Assignment).filter_by(study_id=study.id, turn=Turn.LEASED, **which)
    session.execute(leases.values(expires_at=now()))
