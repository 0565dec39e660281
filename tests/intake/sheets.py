"""Importing and previewing a table as the pages and the command line do."""

import secrets

from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.intake import tables
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.report import Report, Watch
from polypdesk.db.tables import Case


def _saved(clinic, content):
    path = clinic.home.path.with_name(secrets.token_hex(4))
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def preview(clinic, study, kind, content, **options):
    options = tables.TableOptions(**options)
    parsed = tables.parse(kind, _saved(clinic, content), options)
    return tables.preview(clinic.home, OPERATOR, study, kind, parsed, "sheet", options)


def labels(clinic, study):
    return {c.name: c.label for c in clinic.all(select(Case).filter_by(study_id=study.id))}


def _import(clinic, study, kind, content, options):
    """Every import here also checks that its preview told the truth."""
    foreseen, before, report = (
        preview(clinic, study, kind, content, **options),
        labels(clinic, study),
        Report(),
    )
    path, chosen = _saved(clinic, content), tables.TableOptions(**options)
    tables.import_table(clinic.home, OPERATOR, study, kind, path, "sheet", chosen, report, Watch())
    moves = [(before.get(name), label) for name, label in labels(clinic, study).items()]
    assert foreseen.report == report
    assert vars(foreseen.labels) == {
        "gained": sum(bool(now and not was) for was, now in moves),
        "changed": sum(bool(was and now and was != now) for was, now in moves),
        "lost": sum(bool(was and not now) for was, now in moves),
    }
    return report


def import_reads(clinic, study, content, **options):
    return _import(clinic, study, Kind.READS, content, options)


def import_pathology(clinic, study, content, **options):
    return _import(clinic, study, Kind.HISTOLOGY, content, options)


def tally(report):
    return report.added, report.duplicates, len(report.refused)
