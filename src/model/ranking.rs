//! The confidence score, and the order in which hypotheses are shown and preferred.

use std::cmp::Reverse;

use super::investigation::Investigation;
use super::report::Status;
use super::{Check, State};

impl State {
    /// What pdebug itself verified of a hypothesis, with the points for each.
    pub fn confidence_parts(&self, it: &Investigation) -> Vec<(&'static str, usize)> {
        let Some(proof) = &it.proof else { return Vec::new() };
        let refuted = self.investigations.iter().filter(|rival| rival.is_refuted()).count();
        let parts = [
            ("reproduced in isolation", 25 * usize::from(proof.passed(Check::Red))),
            ("citation verified", 20 * usize::from(proof.passed(Check::Citations))),
            ("test turned green", 20 * usize::from(proof.passed(Check::Green))),
            ("rivals refuted", 10 * refuted),
        ];
        parts.into_iter().filter(|(_, points)| *points > 0).collect()
    }

    /// From 0 to 100, once there is a verdict. It orders advice, and never replaces proof.
    pub fn confidence(&self, it: &Investigation) -> Option<usize> {
        it.verdict().map(|_| self.confidence_parts(it).iter().map(|(_, points)| points).sum::<usize>().min(100))
    }

    /// By verdict, then confidence, then `inconclusive` before the rest, then id.
    pub fn ranked(&self) -> Vec<&Investigation> {
        let mut ranked: Vec<_> = self.investigations.iter().collect();
        ranked.sort_by_cached_key(|it| {
            let decided = it.status() != Some(Status::Inconclusive);
            (it.verdict().is_none(), it.verdict(), Reverse(self.confidence(it)), decided, it.id)
        });
        ranked
    }
}
