"""Gathers the evidence on a finding of fuzzing, from what its run has stored."""

from dataclasses import replace

from ..cases.fuzzed import REWRITE, Fuzzed
from ..evaluator.evaluation import evaluated
from ..evaluator.specimen import Specimen
from ..results.findings import Finding
from ..results.run import Run
from ..results.run_files.reading import read_plan
from ..triage.evidence import Evidence, Trial, endangers
from ..triage.of_experiments import add_trials
from ..triage.reproducers import finding_evidence
from ..triage.short_sources import reduce_source
from ..triage.testbed import Testbed
from .confirming import HANG_SECONDS, ROUNDS, lenient
from .rewrites import Rewrite, rewrite_of

_EXACT = "The expected values are exact. An evaluator gave them, and found no undefined behaviour."


def evidence_of(finding: Finding, run: Run, testbed: Testbed) -> Evidence | None:
    """Of any finding."""
    if not finding.rows or not (case := Fuzzed.named((row := finding.rows[0]).case)):
        return finding_evidence(finding, run, testbed)
    if not row.plan:
        return None
    plan, settings, background = read_plan(run.path, row.plan), testbed.settings, [_EXACT]
    if case.kind != REWRITE:
        specimen = Specimen.parse(plan.programs[0].source)
        experiment, subject = evaluated(specimen).experiment, f"the kernel {row.kernel}"
        testbed = replace(testbed, installed=lenient(testbed.installed))
        # The report shows the source by itself.
        row = replace(row, message=row.message.replace(f":\n{specimen.text.rstrip()}", "."))
    elif isinstance(rewrite := rewrite_of(case, testbed.device.capabilities, settings), Rewrite):
        experiment, subject = rewrite.experiment(plan, row.pattern, case.seed), str(rewrite)
        background = []
    else:
        return None
    evidence = Evidence(
        device=testbed.device,
        subject=subject,
        failure=Trial(subject, row),
        experiment=replace(experiment, rounds=ROUNDS),
        seconds=settings.timeout or HANG_SECONDS,
        replay=row.replay or "",
        background=background,
        rule=None if case.kind == REWRITE else _EXACT,
    )
    if not endangers(testbed.device, row):
        with testbed.supervisor_on(testbed.device) as supervisor:
            add_trials(evidence, testbed, supervisor)
            if case.kind == REWRITE and evidence.simulated and evidence.simulated.passed:
                reduce_source(evidence, testbed, supervisor)
    return evidence
