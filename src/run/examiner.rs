//! Judging commits for a bisection, with the project's set-up and build around each test.

use std::sync::Mutex;

use crate::bisect::{Bisection, Mark, News, Symptom};
use crate::model::testing::{Ended, TestRun};
use crate::model::{CommitId, Error, Result, locked, text};
use crate::process::{Cancel, cores};
use crate::proof::{Lab, Stand};

/// Judges commits by a symptom that shows at the lab's base.
pub(super) struct Examiner<'a> {
    lab: &'a Lab<'a>,
    symptom: &'a Symptom,
    /// Whether older commits get base's version of the test.
    carry: bool,
    /// Found out when some commit first fails to build.
    base_builds: Mutex<Option<bool>>,
}

/// Finds the first commit, as it was committed, at which `repro` fails. The lab's base is the bad end.
pub fn bisect(
    lab: &Lab,
    bisection: &mut Bisection,
    repro: &str,
    jobs: Option<usize>,
    tell: &dyn Fn(News),
) -> Result<Vec<CommitId>> {
    Examiner::new(lab, &Symptom::command(repro), false).search(bisection, jobs, tell)
}

impl<'a> Examiner<'a> {
    pub(super) fn new(lab: &'a Lab<'a>, symptom: &'a Symptom, carry: bool) -> Self {
        Self { lab, symptom, carry, base_builds: Mutex::default() }
    }

    /// Unless the user chose `jobs`, nobody has said that the tests can run side by side, so the culprit is rechecked.
    pub(super) fn search(
        &self,
        bisection: &mut Bisection,
        jobs: Option<usize>,
        tell: &dyn Fn(News),
    ) -> Result<Vec<CommitId>> {
        let (config, good) = (&self.lab.config, &bisection.good.clone());
        let width = jobs.unwrap_or(if config.degraded { 1 } else { config.max_parallel.min(cores()) });
        let cancel = &Cancel::default();
        let tester = |_| {
            let mut stand = self.lab.stand(None, "bisect", &[], cancel);
            move |commit: &CommitId| self.judge_after(good, &mut stand, commit)
        };
        bisection.run(&mut (0..width).map(tester).collect::<Vec<_>>(), jobs.is_none(), tell)
    }

    /// A command that the shell cannot find or start is bad only if it starts at `good`.
    fn judge_after(&self, good: &CommitId, stand: &mut Stand, commit: &CommitId) -> Result<Mark> {
        let cannot_start = |run: &TestRun| matches!(run.ended, Ended::Code(126 | 127));
        let Some(run) = self.test(stand, commit)? else { return Ok(Mark::Skip) };
        if cannot_start(&run) && self.test(stand, good)?.is_some_and(|run| cannot_start(&run)) {
            let output = text::last_lines(&run.output, 5);
            return Err(Error::new(format!("the test cannot start at {}: {output}", commit.short())).hint(
                "it runs from the root of a clean worktree; name a script that is new or untracked by its full path",
            ));
        }
        Ok(self.symptom.judge(&run))
    }

    pub(super) fn judge(&self, stand: &mut Stand, commit: &CommitId) -> Result<Mark> {
        Ok(self.test(stand, commit)?.map_or(Mark::Skip, |run| self.symptom.judge(&run)))
    }

    /// A commit that does not build is not tested, unless base does not build either: that may be the bug.
    fn test(&self, stand: &mut Stand, commit: &CommitId) -> Result<Option<TestRun>> {
        let (git, base) = (&self.lab.repo.git, &self.lab.base);
        let commit = if self.carry { self.symptom.carried_to(git, commit, base)? } else { commit.clone() };
        stand.go(&commit)?;
        if stand.broken_build.is_some() {
            let mut known = locked(&self.base_builds);
            let builds = known.map_or_else(|| stand.go(base).map(|()| stand.broken_build.is_none()), Ok)?;
            if *known.insert(builds) {
                return Ok(None);
            }
        }
        stand.test(&commit, "bisect", &self.symptom.line()).map(Some)
    }
}
