//! One round's investigators, a capped number at a time, with each report proved as it arrives.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::thread::{self, Scope};

use super::Run;
use crate::agent::{self, malformed};
use crate::model::event::{Role, Task};
use crate::model::investigation::{Failure, FailureKind, HandIn, Usage, Work};
use crate::model::{Error, Event, HypothesisId, Report, Result, Verdict, locked, secrets, text};
use crate::process::Cancel;
use crate::proof::{self, candidate};
use crate::session::{patch_file, report_file};
use crate::workspace::Tree;

/// What the threads of a round share.
struct Round<'a> {
    run: &'a Run<'a>,
    queue: Mutex<VecDeque<(HypothesisId, Tree)>>,
    /// Ends everything, after a fault; `agents` ends only the agents.
    all: Cancel,
    agents: Cancel,
    stopped_for: Mutex<Option<&'static str>>,
    fault: Mutex<Option<Error>>,
    /// What each running agent has cost so far.
    costs: Mutex<BTreeMap<HypothesisId, f64>>,
}

impl Run<'_> {
    pub(super) fn investigate(&self) -> Result<()> {
        let at_work = self.collect_from_host()?;
        let state = self.state();
        let is_due = |id| at_work.iter().all(|task| task.id != Some(id));
        let mut due: Vec<_> =
            state.investigations.iter().filter(|it| it.handed_in.is_none() && is_due(it.id)).map(|it| it.id).collect();
        let width = if state.degraded { 1 } else { state.config().max_parallel };
        let all = Cancel::default();
        let round = Round {
            run: self,
            queue: Mutex::default(),
            agents: all.child(),
            all,
            stopped_for: Mutex::default(),
            fault: Mutex::default(),
            costs: Mutex::default(),
        };
        if !self.is_hosted() {
            round.stop_if_enough();
            locked(&round.queue).extend(self.isolate(&due)?);
        }
        let baseline = round.all.child();
        thread::scope(|outer| {
            if !due.is_empty() && !self.is_hosted() && !state.degraded {
                // A fault here comes back when a proof asks for the baseline.
                outer.spawn(|| self.lab.warm_up(&baseline));
            }
            thread::scope(|scope| {
                state.investigations.iter().filter(|it| it.awaits_proof()).for_each(|it| round.prove(scope, it.id));
                (0..width.min(due.len()))
                    .for_each(|_| drop(scope.spawn(|| round.guard(round.work(scope, width.min(due.len()))))));
            });
            baseline.cancel();
        });
        locked(&round.fault).take().map_or(Ok(()), Err)?;
        if !self.is_hosted() {
            return Ok(());
        }
        round.stop_if_enough();
        if round.agents.check().is_err() {
            return due
                .into_iter()
                .chain(at_work.iter().filter_map(|task| task.id))
                .try_for_each(|id| round.pass_over(id));
        }
        due.truncate(width.saturating_sub(at_work.len()));
        let started = self.isolate(&due)?.into_iter().map(|(id, tree)| self.begin(id, "host", &tree));
        let tasks = at_work.into_iter().map(Ok).chain(started).collect::<Result<Vec<_>>>()?;
        if tasks.is_empty() { Ok(()) } else { Err(self.wait_for(tasks)) }
    }

    /// Makes and sets up all the worktrees, so that no investigator starts unless all can.
    fn isolate(&self, ids: &[HypothesisId]) -> Result<Vec<(HypothesisId, Tree)>> {
        let (lab, plan) = (self.lab, self.lab.plan(&[]));
        let make = |id: HypothesisId| {
            self.session.observer().activity(Some(id), "making its worktree");
            let mut tree = lab.workspace.make(&id.to_string(), &lab.base)?;
            let _turn = lab.traffic.enter();
            lab.set_up(&mut tree, &plan)?;
            self.session.observer().activity(Some(id), "");
            Ok((id, tree))
        };
        thread::scope(|scope| {
            let makers: Vec<_> = ids.iter().map(|&id| scope.spawn(move || make(id))).collect();
            makers
                .into_iter()
                .map(|maker| maker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }

    fn begin(&self, id: HypothesisId, agent: &str, tree: &Tree) -> Result<Task> {
        let task = self.task(Role::Investigate, Some(id), tree)?;
        self.session.append(Event::InvestigationStarted {
            id,
            agent: agent.into(),
            worktree: task.worktree.clone(),
        })?;
        Ok(task)
    }

    /// Takes in what the host's investigators have finished, and returns the tasks that they have not.
    fn collect_from_host(&self) -> Result<Vec<Task>> {
        let mut at_work = Vec::new();
        for task in self.with_the_host() {
            let open =
                |id: &HypothesisId| self.session.view(|state| state.get(*id).is_some_and(|it| it.handed_in.is_none()));
            let Some(id) = task.id.filter(open) else { continue };
            match self.lab.workspace.adopt(&id.to_string()) {
                Some(_) if self.is_due_from_host(&task) => at_work.push(task),
                Some(tree) => self.take_in(id, &task, tree, None)?,
                None => {}
            }
        }
        Ok(at_work)
    }

    /// Keeps the report and the work, and only then frees the tree.
    fn take_in(&self, id: HypothesisId, task: &Task, tree: Tree, failure: Option<Failure>) -> Result<()> {
        let (lab, written) = (self.lab, agent::read_output(&task.output_file));
        let decoded = written.as_ref().map(|bytes| text::decode(bytes)).map_err(Failure::clone);
        let masked = decoded.clone().map(|text| secrets::mask(&text).into_owned());
        if let (Ok(bytes), Ok(masked)) = (&written, &masked) {
            self.session
                .write(&report_file(id), if decoded.as_ref() == Ok(masked) { bytes } else { masked.as_bytes() })?;
        }
        let exact = failure.map_or(decoded, Err).and_then(|text| Report::parse(&text, Some(id)).map_err(malformed));
        let work = candidate::collect(lab.repo, &lab.base, &tree, exact.as_ref().ok())?;
        if let Some(commit) = work.commit() {
            self.session.write(&patch_file(id), &lab.repo.git.patch(&lab.base, commit)?)?;
        }
        let report =
            exact.and(masked).and_then(|text| Report::parse(&text, Some(id)).map_err(malformed)).map(|report| {
                let worktree_path = Some(task.worktree.to_string_lossy().into_owned());
                Box::new(Report { fix_diff: None, worktree_path, ..report }.with_test_file_from_root())
            });
        self.session.append(Event::Investigated { id, handed_in: HandIn { report, work } })?;
        lab.workspace.give(tree);
        Ok(())
    }
}

impl<'a> Round<'a> {
    fn work<'s>(&'s self, scope: &'s Scope<'s, '_>, width: usize) -> Result<()> {
        let run = self.run;
        loop {
            if locked(&self.queue).is_empty() {
                return Ok(());
            }
            let _turn = run.lab.traffic.enter();
            let Some((id, mut tree)) = locked(&self.queue).pop_front() else { return Ok(()) };
            self.all.check()?;
            if self.agents.check().is_err() {
                self.pass_over(id)?;
                continue;
            }
            let mut agents = run.agents.iter().cycle().skip(id.0 - 1);
            let agent = agents.next().ok_or_else(|| Error::new("there is no agent"))?;
            tree.site.cancel = self.agents.clone();
            let task = run.begin(id, agent.name(), &tree)?;
            let mut failure = run.execute(agent, &task, &tree, width, &|usage| self.spend(id, usage))?;
            locked(&self.costs).remove(&id);
            self.all.check()?;
            if let Some((failure, why)) =
                failure.as_mut().filter(|it| it.kind == FailureKind::Stopped).zip(*locked(&self.stopped_for))
            {
                failure.message = format!("the agent was stopped, since {why}");
            }
            run.take_in(id, &task, tree, failure)?;
            self.stop_if_enough();
            self.prove(scope, id);
        }
    }

    fn prove<'s>(&'s self, scope: &'s Scope<'s, '_>, id: HypothesisId) {
        let (session, lab) = (self.run.session, self.run.lab);
        let Some(it) = session.view(|state| state.get(id).filter(|it| it.awaits_proof()).cloned()) else { return };
        let judge = move || {
            let proof = proof::prove(lab, &it, &self.all)?;
            if let Some(candidate) = &proof.candidate {
                session.write(&patch_file(id), &lab.repo.git.patch(&lab.base, &candidate.commit)?)?;
            }
            session.append(Event::Proved { id, proof })?;
            self.stop_if_enough();
            Ok(())
        };
        scope.spawn(move || self.guard(judge()));
    }

    /// Keeps the first fault, and ends the rest of the round.
    fn guard(&self, result: Result<()>) {
        if let Err(error) = result {
            locked(&self.fault).get_or_insert(error);
            self.all.cancel();
        }
    }

    fn spend(&self, id: HypothesisId, usage: Usage) {
        if let Some(cost) = usage.cost_usd {
            locked(&self.costs).insert(id, cost);
            self.stop_if_enough();
        }
    }

    fn stop_if_enough(&self) {
        let running: f64 = locked(&self.costs).values().sum();
        let why = self.run.session.view(|state| {
            let proven = state.investigations.iter().any(|it| it.verdict() == Some(Verdict::Proven));
            let first = (state.config().first && proven).then_some("a fix was proven (--first)");
            first.or(state.budget_left().filter(|left| *left <= running).map(|_| "--max-cost was reached"))
        });
        if let Some(why) = why {
            locked(&self.stopped_for).get_or_insert(why);
            self.agents.cancel();
        }
    }

    fn pass_over(&self, id: HypothesisId) -> Result<()> {
        let why =
            format!("it was not investigated, since {}", locked(&self.stopped_for).unwrap_or("the run was stopped"));
        let handed_in = HandIn { report: Err(Failure::new(FailureKind::Stopped, why)), work: Work::None };
        self.run.session.append(Event::Investigated { id, handed_in })
    }
}
