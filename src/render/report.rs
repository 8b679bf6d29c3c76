//! The ranked report of a run: short when it ends, and in full on request.

use super::advice::{headline, next_step};
use super::{Document, Tone, cost, elapsed, local_time};
use crate::model::arbitration::Cell;
use crate::model::investigation::Investigation;
use crate::model::verdict::Weight;
use crate::model::{Check, HypothesisId, Outcome, Result, State, Verdict, text, word};
use crate::session::{Record, patch_file};

const LONGEST_QUOTE: usize = 32 * 1024;

/// What a run prints when it ends.
pub fn summary(state: &State, record: &Record) -> Document {
    let mut page = opening(state, record);
    for it in state.ranked() {
        introduce(&mut page, state, it);
        let proof = it.findings().iter().filter(|finding| finding.weight == Weight::Passed);
        let shown = [Check::Red, Check::Green, Check::Suite, Check::Repro];
        proof.filter(|finding| shown.contains(&finding.check)).for_each(|finding| page.item(Tone::Good, &finding.text));
        it.reasons().iter().for_each(|reason| page.item(tone(it.verdict()), reason));
        it.notes().iter().for_each(|note| page.item(Tone::Faint, note));
    }
    closing(&mut page, state);
    page
}

/// With the bug, and each hypothesis's evidence, checks and diff.
pub fn report(state: &State, record: &Record) -> Result<Document> {
    let mut page = opening(state, record);
    page.heading(2, Tone::Plain, "The bug");
    page.code("text", &text::head_and_tail(&record.bug()?, LONGEST_QUOTE));
    state.evidence.iter().for_each(|evidence| super::evidence::section(&mut page, evidence));
    for it in state.ranked() {
        introduce(&mut page, state, it);
        details(&mut page, state, it);
        if let Some(patch) = record.read(&patch_file(it.id))? {
            page.code("diff", &text::head_and_tail(&String::from_utf8_lossy(&patch), LONGEST_QUOTE));
        }
    }
    closing(&mut page, state);
    Ok(page)
}

pub(super) fn tone(verdict: Option<Verdict>) -> Tone {
    match verdict {
        Some(Verdict::Proven) => Tone::Good,
        Some(Verdict::Review) => Tone::Doubt,
        Some(Verdict::Rejected) => Tone::Bad,
        None => Tone::Faint,
    }
}

/// One word for where a hypothesis stands.
pub(super) fn standing(it: &Investigation) -> String {
    match (it.status(), &it.proof) {
        (_, Some(proof)) => word(proof.verdict()),
        _ if it.awaits_proof() => "proving".into(),
        _ if it.report().is_some_and(|report| report.is_inconsistent()) => "inconsistent".into(),
        (Some(status), _) => word(status),
        _ if it.was_cut_short() => "not finished".into(),
        _ if it.started.is_some() => "investigating".into(),
        _ => "queued".into(),
    }
}

fn opening(state: &State, record: &Record) -> Document {
    let mut page = Document::default();
    let (tone, headline) = headline(state);
    page.heading(1, tone, headline);
    page.paragraph(&state.start.title);
    let start = &state.start;
    let place = format!("base {} on {}", start.base.short(), start.branch.as_deref().unwrap_or("a detached HEAD"));
    let facts =
        [format!("Session {}", start.id), local_time(state.started), place, elapsed(state.started, state.updated)];
    page.item(Tone::Faint, text::join(facts.into_iter().chain(cost(state.usage)), " · "));
    page.item(Tone::Faint, format!("Record: `{}`", record.dir.display()));
    if let Some(landing) = state.landed.first().filter(|landing| !landing.uncommitted) {
        page.item(Tone::Faint, format!("Before the fix, HEAD was {}", landing.pre_apply));
    }
    state.notes.iter().for_each(|note| page.item(Tone::Doubt, note));
    state.error.iter().for_each(|error| page.item(Tone::Bad, &error.message));
    if let Some((reason, output)) = &state.landing_failure {
        page.item(Tone::Bad, format!("Landing failed: {reason}"));
        output.iter().for_each(|output| page.code("text", output));
    }
    page
}

fn introduce(page: &mut Document, state: &State, it: &Investigation) {
    let confidence = state.confidence(it).filter(|_| it.proof.is_some()).map(|score| format!("confidence {score}"));
    let severity = it.severity().filter(|_| it.proof.is_some()).map(|severity| format!("{} severity", word(severity)));
    let facts =
        [format!("{} {}", it.id, standing(it))].into_iter().chain(confidence).chain(severity).chain(cost(it.usage));
    page.heading(2, tone(it.proof.as_ref().map(|proof| proof.verdict())), text::join(facts, " · "));
    page.paragraph(format!("Hypothesis: {}", it.hypothesis.mechanism));
    if let Some(report) = it.report() {
        page.paragraph(format!("Found: {}", report.claim));
        if !report.fix_summary.is_empty() {
            page.paragraph(format!("Fix: {}", report.fix_summary));
        }
    }
}

fn details(page: &mut Document, state: &State, it: &Investigation) {
    if let Some(report) = it.report() {
        report.learnings.iter().for_each(|learnings| page.paragraph(format!("Learned: {learnings}")));
        for citation in report.evidence.iter().take(20) {
            page.item(Tone::Plain, format!("`{}:{}` {}", citation.file, citation.line, citation.relevance));
            page.code("text", &text::head_and_tail(&citation.excerpt, 2000));
        }
    }
    if it.proof.is_none() {
        it.reasons().iter().for_each(|reason| page.item(tone(it.verdict()), reason));
    }
    for finding in it.findings() {
        page.item(
            if finding.weight == Weight::Note { Tone::Faint } else { tone(Some(finding.verdict())) },
            &finding.text,
        );
        finding.output.iter().for_each(|output| page.code("text", output));
    }
    let parts = state.confidence_parts(it);
    if !parts.is_empty() {
        page.paragraph(format!(
            "Confidence: {}",
            text::join(parts.iter().map(|(why, points)| format!("{why} +{points}")), ", ")
        ));
    }
}

fn closing(page: &mut Document, state: &State) {
    if let Some(matrix) = &state.matrix {
        page.heading(2, Tone::Plain, "Each fix against each test");
        page.table(matrix_rows(matrix));
        if let Some(decision) = &state.decision {
            page.paragraph(format!("{}: {}", word(decision.decision), decision.reasoning));
            decision
                .rejected
                .iter()
                .for_each(|passed| page.item(Tone::Plain, format!("Not {}: {}", passed.id, passed.reason)));
        }
    }
    for task in state.wait.iter().filter(|_| state.outcome == Some(Outcome::Waiting)).flat_map(|wait| &wait.tasks) {
        page.heading(
            2,
            Tone::Plain,
            format!("Task: {} {}", word(task.role), task.id.map(|id| id.to_string()).unwrap_or_default()),
        );
        for (what, path) in [("Brief", &task.brief_file), ("Worktree", &task.worktree), ("Output", &task.output_file)] {
            page.item(Tone::Plain, format!("{what}: `{}`", path.display()));
        }
    }
    let next = next_step(state);
    page.heading(2, Tone::Plain, "Next");
    page.paragraph(next.advice);
    page.code("sh", &next.commands.join("\n"));
}

fn matrix_rows(matrix: &[Cell]) -> Vec<Vec<String>> {
    let rows: Vec<&[Cell]> = matrix.chunk_by(|a, b| a.fix == b.fix).collect();
    let tests = rows.first().into_iter().flat_map(|row| row.iter()).map(|cell| format!("{}'s test", cell.test));
    let fix = |row: &[Cell]| row.first().map(|cell| cell.fix).map(|id: HypothesisId| format!("{id}'s fix"));
    let body = rows.iter().map(|row| fix(row).into_iter().chain(row.iter().map(|cell| word(cell.result))).collect());
    [[String::new()].into_iter().chain(tests).collect()].into_iter().chain(body).collect()
}
