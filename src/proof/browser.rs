//! The `browser` check, on base and on a candidate.

use super::{Claim, Stand};
use crate::browser::{self, Visit};
use crate::model::browser::Browser;
use crate::model::{Check, CommitId, Finding, Result, locked, text};
use crate::session::SCREENSHOTS;

pub(super) fn check(stand: &mut Stand, claim: &Claim) -> Result<Vec<Finding>> {
    let lab = stand.lab;
    let Some(setting) = &lab.config.browser else { return Ok(Vec::new()) };
    let before = {
        let mut cached = locked(&lab.base_visit);
        let visited = cached.take().map_or_else(|| visit(stand, setting, &lab.base, "base"), Ok)?;
        cached.insert(visited).clone()
    };
    let after = visit(stand, setting, &claim.candidate.commit, &stand.label.clone())?;
    Ok(compare(&before, &after))
}

fn visit(stand: &mut Stand, setting: &Browser, commit: &CommitId, name: &str) -> Result<Visit> {
    stand.soil();
    stand.go(commit)?;
    let visit = browser::visit(setting, &stand.tree()?.site)?;
    visit.screenshot.iter().try_for_each(|png| stand.lab.keep(&format!("{SCREENSHOTS}/{name}.png"), png))?;
    let errors: String = visit.console_errors.iter().map(|error| format!("{error}\n")).collect();
    stand.lab.keep(&format!("{SCREENSHOTS}/{name}.console.txt"), errors.as_bytes())?;
    Ok(visit)
}

fn compare(before: &Visit, after: &Visit) -> Vec<Finding> {
    let steps = match (&before.failure, &after.failure) {
        (None, None) => Check::Browser.passed("the browser's steps pass, as they do at base"),
        (Some(why), None) => Check::Browser.passed(format!("the browser's steps pass; at base, {why}")),
        (Some(_), Some(why)) if after.passed >= before.passed => {
            Check::Browser.review(format!("the page is broken with the fix as well as at base: {why}"))
        }
        (_, Some(why)) => Check::Browser.rejected(format!("the fix breaks the page: {why}")),
    };
    // Pages that base never reached may have had these errors all along.
    let new: Vec<_> = after.console_errors.iter().filter(|error| !before.console_errors.contains(error)).collect();
    let said = format!("with the fix, the console has new errors: {}", text::some_of(&new));
    let errors = if before.failure.is_none() { Check::Browser.review(said) } else { Check::Browser.note(said) };
    [steps].into_iter().chain((!new.is_empty()).then_some(errors)).collect()
}
