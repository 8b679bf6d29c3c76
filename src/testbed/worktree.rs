//! One worktree that moves from commit to commit, and is set up and built at each before a test
//! runs.

use std::time::{Duration, Instant};

use super::{Plan, Testbed};
use crate::ecosystem::pins_dependencies;
use crate::model::activity::Subject;
use crate::model::testing::TestRun;
use crate::model::verdict::{Candidate, WORKTREE_PLACEHOLDER};
use crate::model::{CommitId, Error, HypothesisId, Result, secrets, text};
use crate::process::{Cancel, ExecEnv, Log, TimeLimit};
use crate::runner;
use crate::runner::detect::Step;
use crate::workspace::{Lease, Tree};

/// A place at which to test one commit after another. It borrows a tree from the pool when it first
/// needs one.
pub struct TestWorktree<'a> {
    pub testbed: &'a Testbed<'a>,
    pub plan: Plan,
    /// The output of the build that failed at the present commit, if one did.
    pub broken_build: Option<String>,
    /// How long the latest build here took.
    pub build_time: Duration,
    /// Starts the names of its files in the record.
    pub label: String,
    tree: Option<Lease<'a>>,
    /// The commit that is checked out and built, unless the tree may have changed since.
    ready_at: Option<CommitId>,
    /// The hypothesis beside which its progress is shown.
    id: Option<HypothesisId>,
    cancel: Cancel,
}

impl<'a> TestWorktree<'a> {
    pub(super) fn new(
        testbed: &'a Testbed<'a>,
        plan: Plan,
        id: Option<HypothesisId>,
        label: &str,
        cancel: &Cancel,
    ) -> Self {
        let label = label.to_owned();
        Self {
            testbed,
            plan,
            broken_build: None,
            build_time: Duration::ZERO,
            label,
            tree: None,
            ready_at: None,
            id,
            cancel: cancel.clone(),
        }
    }

    /// Another place with the same commands, for a second commit to be built only once or tested at
    /// the same time. There is none where only one thing may execute. With nothing to build, there
    /// is also none if a tree would have to be made or set up for it, or if others may need it.
    pub fn second_tree(&self) -> Option<Self> {
        let Self { testbed, plan, .. } = self;
        let wanted = 1 + usize::from(self.tree.is_none());
        let is_at_hand = plan.setup.is_empty()
            && !testbed.gate.has_company()
            && testbed.workspace.free_trees() >= wanted;
        (testbed.gate.allows_overlap() && (is_at_hand || !plan.build.is_empty()))
            .then(|| Self::new(testbed, plan.clone(), self.id, &self.label, &self.cancel))
    }

    /// Moves to a clean checkout of `commit`, sets it up and builds it, unless it is there already.
    /// A failed build is no error: its output is left in `broken_build`.
    pub fn move_to(&mut self, commit: &CommitId) -> Result<()> {
        if self.ready_at.as_ref() == Some(commit) {
            return Ok(());
        }
        let testbed = self.testbed;
        let plan = self.plan.clone();
        let tree = self.check_out(commit)?;
        let may_need_install = !plan.install.is_empty() && *commit != testbed.base;
        let changes = if may_need_install {
            testbed.repo.git.changes(&testbed.base, commit)?
        } else {
            Vec::new()
        };
        let steps = if changes.iter().any(|change| pins_dependencies(&change.path)) {
            // Marking the tree as lent makes the next move remove what is installed here.
            tree.prepare_for_agent(commit)?;
            testbed.pass_browser_setting(&mut tree.exec_env);
            [&plan.install[..], &plan.build].concat()
        } else {
            testbed.set_up(tree, &plan)?;
            plan.build
        };
        self.build(commit, &steps)
    }

    /// Makes this worktree hold what the user's checkout will hold after a landing: the commit
    /// `to`, the user's `uncommitted` paths, and the dependencies as they are installed at `from`.
    pub fn imitate_checkout(
        &mut self,
        from: &CommitId,
        to: &CommitId,
        uncommitted: &[String],
    ) -> Result<()> {
        let testbed = self.testbed;
        let plan = self.plan.clone();
        if !plan.setup.is_empty() {
            testbed.set_up(self.check_out(from)?, &plan)?;
        }
        let tree = self.check_out(to)?;
        testbed.set_up(tree, &plan)?;
        testbed
            .workspace
            .copy_from_checkout(uncommitted, &tree.exec_env.root)?;
        self.build(to, &plan.build)
    }

    /// Checks out `commit` with no set-up or build. It borrows a tree from the pool the first time.
    fn check_out(&mut self, commit: &CommitId) -> Result<&mut Tree> {
        self.cancel.check()?;
        self.invalidate();
        let tree = match &mut self.tree {
            Some(tree) => tree.move_to(commit).map(|()| tree)?,
            none => none.insert(self.testbed.workspace.lease(commit)?),
        };
        tree.exec_env.cancel = self.cancel.clone();
        Ok(tree)
    }

    /// Runs the build `steps`, remembers any failure, and marks the tree as ready at `commit`.
    fn build(&mut self, commit: &CommitId, steps: &[Step]) -> Result<()> {
        let began = Instant::now();
        self.broken_build = self
            .testbed
            .build(&self.tree()?.exec_env, steps, &self.label)?;
        self.build_time = began.elapsed();
        self.ready_at = Some(commit.clone());
        Ok(())
    }

    /// Tells whoever watches the run what is being done here.
    pub fn announce(&self, action: &str) {
        if let Some(session) = self.testbed.session {
            session.announce(self.id.map_or(Subject::Run, Subject::Hypothesis), action);
        }
    }

    /// Makes the next [`Self::move_to`] start afresh, even at the same commit.
    pub fn invalidate(&mut self) {
        self.ready_at = None;
    }

    /// Switches to the commands of another `plan`, so the next move sets up and builds again.
    pub fn use_plan(&mut self, plan: Plan) {
        self.plan = plan;
        self.invalidate();
    }

    /// Does `work` with the build left out at every commit that it tests.
    pub fn without_build<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let build = std::mem::take(&mut self.plan.build);
        self.invalidate();
        let result = work(self);
        self.plan.build = build;
        self.invalidate();
        result
    }

    /// The tree as it is now. It is an error before the first move.
    pub fn tree(&self) -> Result<&Tree> {
        self.tree
            .as_deref()
            .ok_or_else(|| Error::new("no commit is checked out for the test"))
    }

    /// Runs a fix's test command, or the user's reproducer, at `commit`. `stage` is as for
    /// [`Self::run_step`].
    pub fn run_test(&mut self, commit: &CommitId, stage: &str, command: &str) -> Result<TestRun> {
        self.run_test_timed(commit, stage, command, None)
    }

    /// Like [`Self::run_test`], for a command that may hang and that takes its `usual` time when it
    /// does not.
    pub fn run_test_timed(
        &mut self,
        commit: &CommitId,
        stage: &str,
        command: &str,
        usual: Option<Duration>,
    ) -> Result<TestRun> {
        let limit = self.testbed.config.test_hang_limit(usual);
        self.run_step(commit, stage, &Step::given(command), limit)
    }

    /// Runs `step` at `commit`, and reads its test results. `stage` is shown as progress and, up to
    /// its first comma, names the log.
    pub fn run_step(
        &mut self,
        commit: &CommitId,
        stage: &str,
        step: &Step,
        limit: impl Into<TimeLimit>,
    ) -> Result<TestRun> {
        self.run_step_with_log(commit, stage, step, limit)
            .map(|(run, _)| run)
    }

    /// Like [`Self::run_step`], but also returns all that the step printed.
    pub fn run_step_with_log(
        &mut self,
        commit: &CommitId,
        stage: &str,
        step: &Step,
        limit: impl Into<TimeLimit>,
    ) -> Result<(TestRun, Log)> {
        self.announce(&format!("{stage}: {step}"));
        self.move_to(commit)?;
        let exec_env = &self.tree()?.exec_env;
        let command = if step.detected {
            step.command.clone()
        } else {
            command_in(&step.command, exec_env)
        };
        let (run, log) = runner::run(exec_env, &command, &step.folder, limit)?;
        let name = stage.split(',').next().unwrap_or(stage).replace(' ', "-");
        self.testbed
            .keep_log(&format!("{}-{name}", self.label), &log)?;
        Ok((run, log))
    }

    /// Runs a suite at `commit`, within its usual time limit.
    pub fn run_suite(&mut self, commit: &CommitId, stage: &str, suite: &Step) -> Result<TestRun> {
        self.run_step(commit, stage, suite, self.testbed.limit_for(suite))
    }

    /// Runs the tests of `fix` at `commit`. Returns their output if they do not all pass.
    pub fn failure_of(&mut self, commit: &CommitId, fix: &Candidate) -> Result<Option<String>> {
        let run = self.run_test(commit, "test", &fix.test_command)?;
        Ok((!run.shows_passing(&fix.tests)).then_some(run.output))
    }

    /// Whether the tests of `fix` pass at `commit`, which may still have the bug. They have failed
    /// if they take far longer than they did with the fix.
    pub fn passes_in_time(&mut self, commit: &CommitId, fix: &Candidate) -> Result<bool> {
        let run = self.run_test_timed(commit, "test", &fix.test_command, fix.test_time)?;
        Ok(run.shows_passing(&fix.tests))
    }
}

impl Drop for TestWorktree<'_> {
    /// Takes its last step off the progress display.
    fn drop(&mut self) {
        self.announce("");
    }
}

/// Makes a fix's stored test command runnable in the worktree of `exec_env`: it restores masked
/// secrets, and puts that worktree's path in place of the placeholder.
pub fn command_in(command: &str, exec_env: &ExecEnv) -> String {
    let root = exec_env.root.to_string_lossy();
    let mut placed = String::new();
    for (number, piece) in secrets::unmask(command)
        .split(WORKTREE_PLACEHOLDER)
        .enumerate()
    {
        if number > 0 {
            // The investigator's path may have needed no quotes where this one does.
            let is_in_quotes = shlex::split(&placed).is_none();
            placed += &if is_in_quotes {
                root.to_string()
            } else {
                text::quote(&root)
            };
        }
        placed += piece;
    }
    placed
}
