//! Replaying a report's claims. Nothing that an agent says is taken on trust.

mod baseline;
mod browser;
pub mod candidate;
pub mod citations;
mod colour;
mod dependents;
mod lab;
mod observations;
mod red_green;
mod regression;
mod replay;
mod repro;
mod split;
mod suite;
mod traffic;

pub use lab::{Lab, Plan, Stand};
pub use repro::reproduce;
pub use split::Parts;

use crate::model::investigation::Investigation;
use crate::model::verdict::{Candidate, Proof, any_rejects};
use crate::model::{Check, Report, Result};
use crate::process::Cancel;

/// What the replayed checks are about.
struct Claim<'a> {
    report: &'a Report,
    candidate: Candidate,
    parts: Parts,
    /// Whether to repeat the test until the difference is significant.
    flaky: bool,
}

/// Judges a report that passed the gate. Only a fault of pdebug's own environment is an error.
pub fn prove(lab: &Lab, it: &Investigation, cancel: &Cancel) -> Result<Proof> {
    let (Some(report), Some(handed_in)) = (it.report(), &it.handed_in) else { return Ok(Proof::default()) };
    let turn = lab.traffic.enter();
    let candidate = match candidate::build(lab, it, report, &handed_in.work, cancel)? {
        Ok(candidate) => candidate,
        Err(refusal) => return Ok(Proof::refused(Check::Commit.rejected(refusal))),
    };
    let mut findings = candidate::inspect(&lab.repo.git, &lab.base, &candidate.commit, report)?;
    findings.extend(candidate::inspect_command(lab.repo, &candidate));
    findings.extend(citations::check(&lab.repo.git, &lab.base, report)?);
    findings.extend(candidate::inspect_origin(it, report));
    if any_rejects(&findings) {
        return Ok(Proof { candidate: Some(candidate), findings });
    }
    let parts = Parts::of(&lab.repo.git, &lab.base, &candidate.commit, report)?;
    let mut claim = Claim { report, candidate, parts, flaky: lab.config.flaky };
    findings.extend(candidate::inspect_parts(lab, &claim));
    let files = claim.candidate.files.clone();
    let stand = || lab.stand(Some(it.id), &it.id.to_string(), &files, cancel);
    findings.extend(replay::check(lab, &stand, &mut claim, turn)?);
    let mut proof = Proof { candidate: Some(claim.candidate), findings };
    candidate::describe(lab, it.id, report, &mut proof)?;
    Ok(proof)
}
