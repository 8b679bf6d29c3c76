//! Giving one task to an agent, or to the host, and taking its answer.

use super::{Run, finish};
use crate::agent::brief::{self, Facts};
use crate::agent::{self, Agent, Job};
use crate::model::event::{Role, Task};
use crate::model::investigation::{Failure, Usage};
use crate::model::{Context, Error, Event, Exit, HypothesisId, Result, Verdict, secrets, text, word};
use crate::process::Cancel;
use crate::workspace::Tree;

/// A host is asked for the same tasks this often before a missing answer counts as a crash.
const MOST_ASKS: usize = 3;

impl Run<'_> {
    pub(super) fn is_hosted(&self) -> bool {
        matches!(self.agents, [Agent::Host])
    }

    /// Lends `tree`, which is at base, and writes the brief.
    pub(super) fn task(&self, role: Role, id: Option<HypothesisId>, tree: &Tree) -> Result<Task> {
        let folder = tree.lend(&self.lab.base)?;
        let (brief_file, output_file) = (folder.join("brief.md"), folder.join(format!("{}.yaml", word(role))));
        let task = Task { role, id, worktree: tree.site.root.clone(), brief_file, output_file };
        let (state, plan) = (self.state(), self.lab.plan(&[]));
        let mut facts = Facts { state: &state, bug: &self.lab.bug, commands: Vec::new(), diffs: Vec::new() };
        for (purpose, steps) in [("Build, before any test", plan.build), ("Suite", plan.suite), ("Lint", plan.lint)] {
            facts.commands.extend(steps.iter().map(|step| (purpose, step.to_string())));
        }
        for it in state.with_verdict(Verdict::Proven).into_iter().filter(|_| role == Role::Arbitrate) {
            facts.diffs.extend(it.candidate().map(|fix| self.diff(fix)).transpose()?.map(|diff| (it, diff)));
        }
        let brief = brief::write(&task, &facts);
        self.session.write(&format!("briefs/{}.md", self.name_of(&task)), brief.as_bytes())?;
        std::fs::write(&task.brief_file, brief).context(format_args!("cannot write {}", task.brief_file.display()))?;
        Ok(task)
    }

    fn name_of(&self, task: &Task) -> String {
        match (task.id, task.role) {
            (Some(id), _) => id.to_string(),
            (None, Role::Hypothesize) => format!("hypothesize-{}", self.session.view(|state| state.round + 1)),
            (None, role) => word(role),
        }
    }

    /// Runs an agent, and records its log and what it used. `spending` hears its cost so far.
    pub(super) fn execute(
        &self,
        agent: &Agent,
        task: &Task,
        tree: &Tree,
        share: usize,
        spending: &dyn Fn(Usage),
    ) -> Result<Option<Failure>> {
        let budget = self.session.view(|state| state.budget_left()).map(|left| left / share as f64);
        let job = Job {
            task,
            site: &tree.site,
            config: &self.lab.config,
            base: &self.lab.base,
            record: &self.session.record.dir,
            budget,
        };
        let attempt = agent.run(&job, &|action, usage| {
            self.session.observer().activity(task.id, action);
            spending(usage);
        })?;
        self.session.keep_log(&format!("agent-{}", self.name_of(task)), &attempt.log)?;
        if attempt.usage != Usage::default() {
            self.session.append(Event::Spent { id: task.id, usage: attempt.usage })?;
        }
        Cancel::default().check()?;
        Ok(attempt.failure)
    }

    /// The hypothesizer's or the arbitrator's answer, masked.
    pub(super) fn consult(&self, role: Role) -> Result<Result<String, Failure>> {
        if let Some(task) = self.with_the_host().into_iter().find(|task| task.role == role) {
            return if self.is_due_from_host(&task) {
                Err(self.wait_for(vec![task]))
            } else {
                self.answer(&task, None)
            };
        }
        let agent = self.agents.first().ok_or_else(|| Error::new("there is no agent"))?;
        let _turn = self.lab.traffic.enter();
        let mut tree = self.lab.workspace.lease(&self.lab.base)?;
        tree.site.cancel = Cancel::default();
        self.lab.set_up(&mut tree, &self.lab.plan(&[]))?;
        let task = self.task(role, None, &tree)?;
        if self.is_hosted() {
            return Err(self.wait_for(vec![task]));
        }
        self.session
            .observer()
            .activity(None, if role == Role::Arbitrate { "arbitrating" } else { "forming hypotheses" });
        let failure = self.execute(agent, &task, &tree, 1, &|_| {})?;
        self.answer(&task, failure)
    }

    fn answer(&self, task: &Task, failure: Option<Failure>) -> Result<Result<String, Failure>> {
        let answer =
            agent::read_output(&task.output_file).map(|bytes| secrets::mask(&text::decode(&bytes)).into_owned());
        if let Ok(answer) = &answer {
            self.session.write(&format!("{}.yaml", self.name_of(task)), answer.as_bytes())?;
        }
        Ok(failure.map_or(answer, Err))
    }

    /// The tasks that the host was last given, and whose worktrees are still there.
    pub(super) fn with_the_host(&self) -> Vec<Task> {
        let tasks = self.session.view(|state| state.wait.clone()).map(|wait| wait.tasks);
        tasks.into_iter().flatten().filter(|task| task.brief_file.exists() && task.worktree.exists()).collect()
    }

    /// Whether to go on waiting for a task that the host was given.
    pub(super) fn is_due_from_host(&self, task: &Task) -> bool {
        let asks = self.session.view(|state| state.wait.as_ref().map_or(0, |wait| wait.times));
        !task.output_file.exists() && asks < MOST_ASKS
    }

    /// Records that the run waits for the host, and returns the error that ends this process's part in it.
    pub(super) fn wait_for(&self, tasks: Vec<Task>) -> Error {
        let recorded =
            self.lab.repo.digest().and_then(|checkout| self.session.append(Event::Waiting { tasks, checkout }));
        recorded.err().unwrap_or_else(|| Error::new("waiting for the host").exit(Exit::Waiting))
    }

    /// Deals with what the last process left: a host's worktrees stay, and a killed run's are saved and removed.
    pub(super) fn take_stock(&self) -> Result<()> {
        let Some(wait) = self.session.view(|state| state.wait.clone()) else {
            return finish::salvage(self.lab, self.session);
        };
        if wait.checkout != self.lab.repo.digest()? {
            self.session.note(
                "the checkout or its refs changed while the host's agents, which pdebug cannot confine, were at work; \
                 if that was not you, look at `git status` and `git reflog`",
            )?;
        }
        Ok(())
    }
}
