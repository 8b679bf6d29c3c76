//! A run's headline, and what to do next.

use super::Tone;
use crate::model::{HypothesisId, Outcome, State, Verdict, text};

pub struct NextStep {
    pub advice: String,
    /// Each can be run as it stands.
    pub commands: Vec<String>,
}

pub fn headline(state: &State) -> (Tone, String) {
    let names = |ids: Vec<HypothesisId>| text::join(ids, " and ");
    match state.outcome {
        Some(Outcome::Applied) if state.config().include_uncommitted => {
            (Tone::Good, format!("Fixed: {} applied as an uncommitted edit", names(state.applied())))
        }
        Some(Outcome::Applied) => {
            let tip = state.landed.last().map_or("", |landing| landing.to.short());
            (Tone::Good, format!("Fixed: {} applied as {tip}", names(state.applied())))
        }
        Some(Outcome::Proven) => (Tone::Good, format!("Proven: {}, not applied", names(state.chosen()))),
        Some(Outcome::NoFix) => (Tone::Bad, "No fix was proven".into()),
        Some(Outcome::Escalated) => (Tone::Doubt, "Your decision is needed".into()),
        Some(Outcome::Waiting) => (Tone::Plain, "Waiting for the host's agents".into()),
        Some(Outcome::Interrupted) => (Tone::Doubt, "Interrupted".into()),
        Some(Outcome::Undone) => (Tone::Plain, format!("Undone: {}", state.undone.as_deref().unwrap_or_default())),
        Some(Outcome::Error) => (Tone::Bad, "Stopped by an error".into()),
        None => (Tone::Plain, "Running".into()),
    }
}

pub fn next_step(state: &State) -> NextStep {
    let id = &state.start.id;
    let apply = |ids: &[HypothesisId]| format!("pdebug apply {id} {}", text::join(ids, " "));
    let each = |verdict| state.with_verdict(verdict).iter().map(|it| apply(&[it.id])).collect::<Vec<_>>();
    let (resume, show, chosen) = (format!("pdebug resume {id}"), format!("pdebug show {id}"), state.chosen());
    let (advice, commands) = match state.outcome {
        None => ("Look again later.", vec![show]),
        Some(Outcome::Waiting) => ("Run each task, then resume.", vec![resume]),
        Some(Outcome::Interrupted | Outcome::Error) => ("Go on from where it stopped.", vec![resume]),
        _ if !state.landed.is_empty() => {
            ("Read the fix, and keep it or take it back.", vec![show, format!("pdebug undo {id}")])
        }
        _ if state.landing_failure.is_some() && !chosen.is_empty() => (
            "Clear what is in the way and apply it, or take the patch.",
            vec![apply(&chosen), format!("{show} --format patch")],
        ),
        _ if !state.combined.is_empty() => {
            ("These fixes work only together. Read them, then apply them.", vec![show, apply(&state.combined)])
        }
        _ if state.decision.as_ref().is_some_and(|decision| decision.selected_hypotheses.is_empty()) => {
            ("Compare the proven fixes, then apply one.", [vec![show], each(Verdict::Proven)].concat())
        }
        _ if !state.with_verdict(Verdict::Proven).is_empty() => ("Apply the fix.", vec![apply(&chosen)]),
        _ if !chosen.is_empty() => (
            "A fix works, but a person should look. Read it, then apply it if you agree.",
            [vec![show], each(Verdict::Review)].concat(),
        ),
        _ => {
            ("Give it another round, with anything that you know.", vec![format!("{resume} --note \"what you know\"")])
        }
    };
    NextStep { advice: advice.into(), commands }
}
