//! Coding agents: choosing them, briefing them, and running one on a task.

pub mod brief;
mod claude;
mod cli;

use std::path::{Path, PathBuf};

use crate::model::config::BUILTIN;
use crate::model::event::Task;
use crate::model::investigation::{Failure, FailureKind, Usage};
use crate::model::testing::Ended;
use crate::model::{CommitId, Config, Context, Error, Result, report, secrets, text, word};
use crate::process::{Cmd, Log, Site, read_capped};
use cli::{Adapter, Progress};

const ADAPTERS: [&Adapter; 1] = [&claude::ADAPTER];

#[derive(Clone)]
pub enum Agent {
    /// The user's `--agent-command`.
    Command(String),
    Cli(&'static Adapter, PathBuf),
    /// pdebug itself, searching.
    Builtin,
    /// None is started: the caller runs the tasks.
    Host,
}

/// Everything that an agent is run with.
pub struct Job<'a> {
    pub task: &'a Task,
    pub site: &'a Site,
    pub config: &'a Config,
    pub base: &'a CommitId,
    /// The run's record, from which the builtin agent reads what others find in their brief.
    pub record: &'a Path,
    /// Its share of `--max-cost`.
    pub budget: Option<f64>,
}

/// What an agent's process came to. Its answer is read separately, by [`read_output`].
pub struct Attempt {
    pub usage: Usage,
    pub failure: Option<Failure>,
    pub log: Log,
}

impl Agent {
    /// The agents that the settings name, or else the first that is installed, or else the builtin one.
    pub fn choose(config: &Config) -> Result<Vec<Self>> {
        if let Some(command) = &config.agent_command {
            return Ok(vec![Self::Command(command.clone())]);
        }
        if config.agents.len() > 1 && config.agents.iter().any(|name| name == "host") {
            return Err(Error::new("the `host` agent cannot be mixed with others").hint("use `--agent host` alone"));
        }
        if !config.agents.is_empty() {
            return config.agents.iter().map(|name| Self::named(name)).collect();
        }
        let installed = ADAPTERS.iter().find_map(|adapter| Self::named(adapter.name).ok());
        Ok(vec![installed.unwrap_or(Self::Builtin)])
    }

    fn named(name: &str) -> Result<Self> {
        match name {
            "host" => return Ok(Self::Host),
            BUILTIN => return Ok(Self::Builtin),
            _ => {}
        }
        let Some(adapter) = ADAPTERS.into_iter().find(|adapter| adapter.name == name) else {
            let known = text::join(ADAPTERS.iter().map(|adapter| adapter.name), ", ");
            return Err(Error::new(format!("`{name}` is not an agent that pdebug knows"))
                .hint(format!("choose {known}, builtin or host, or give --agent-command")));
        };
        let missing = |_| {
            Error::new(format!("the agent `{name}` is not installed, or not on PATH"))
                .hint(format!("install it with `{}`, or choose another with --agent", adapter.install))
        };
        which::which(name).map(|program| Self::Cli(adapter, program)).map_err(missing)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Command(_) => "command",
            Self::Cli(adapter, _) => adapter.name,
            Self::Builtin => BUILTIN,
            Self::Host => "host",
        }
    }

    /// Refuses an agent that says it is logged out.
    pub fn check_login(&self) -> Result<()> {
        match self {
            Self::Cli(adapter, program) => adapter.check_login(program),
            _ => Ok(()),
        }
    }

    /// Runs the agent to its end. `watch` hears its latest action and what it has used so far.
    pub fn run(&self, job: &Job, watch: &dyn Fn(&str, Usage)) -> Result<Attempt> {
        let (command, adapter) = match self {
            Self::Command(script) => (Cmd::shell(script).input(&job.task.brief_file), None),
            Self::Cli(adapter, program) => ((adapter.command)(Cmd::new(program), job)?, Some(adapter)),
            Self::Builtin => {
                let pdebug = std::env::current_exe().context("cannot find pdebug's own program")?;
                (Cmd::new(pdebug).arg("__search").arg(job.record), None)
            }
            Self::Host => return Err(Error::new("a host's tasks are run by the host")),
        };
        let stop = job.site.cancel.child();
        let command = job.site.place(command).cancel(&stop).timeout(job.config.timeout);
        let command = command
            .env("PDEBUG_OUTPUT", &job.task.output_file)
            .env("PDEBUG_ROLE", word(job.task.role))
            .env("PDEBUG_HYPOTHESIS_ID", job.task.id.map(|id| id.to_string()).unwrap_or_default())
            .env("PDEBUG_BASE_SHA", job.base.as_str());
        let mut progress = Progress::default();
        let finished = command.stream_until_cancelled(&mut |lines| {
            progress.read(adapter.copied(), lines);
            if progress.hopeless {
                stop.cancel();
            }
            watch(&progress.action, progress.usage);
        })?;
        let answered = job.task.output_file.exists();
        let failure = match (progress.failure, finished.ended) {
            (Some(failure), _) if !answered => Some(adapter.map_or(failure.clone(), |it| it.explain(failure))),
            (Some(_), _) | (None, Ended::Code(0)) => None,
            (None, Ended::Cancelled) => {
                (!answered).then(|| Failure::new(FailureKind::Stopped, "the agent was stopped"))
            }
            (None, ended @ Ended::TimedOut(_)) => {
                Some(Failure::new(FailureKind::Timeout, format!("the agent {ended}")))
            }
            (None, ended) => {
                let last = text::one_line(finished.log.tail().trim_end().lines().next_back().unwrap_or_default(), 200);
                let message = format!("the agent {ended}: {last}");
                Some(Failure::new(FailureKind::Crash, message.trim_end_matches([':', ' '])))
            }
        };
        Ok(Attempt { usage: progress.usage, failure, log: finished.log })
    }
}

/// The bytes that an agent wrote to its output file.
pub fn read_output(path: &Path) -> Result<Vec<u8>, Failure> {
    let silent = || Failure::new(FailureKind::Crash, "the agent ended without writing its report or answer");
    read_capped(path, report::LARGEST).map_err(malformed)?.ok_or_else(silent)
}

pub fn malformed(why: impl ToString) -> Failure {
    let why = text::one_line(&secrets::mask(&why.to_string()), 300);
    Failure::new(FailureKind::Malformed, format!("the agent's output is malformed: {why}"))
}
