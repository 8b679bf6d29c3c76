//! What the agent CLIs have in common. An adapter adds only a command line and the reading of an event stream.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::Job;
use crate::model::investigation::{Failure, FailureKind, Usage};
use crate::model::testing::Ended;
use crate::model::{Error, Result, secrets, text};
use crate::process::Cmd;

pub struct Adapter {
    /// Also the name of its program.
    pub name: &'static str,
    pub install: &'static str,
    /// The way to log in.
    pub login: &'static str,
    /// Arguments with which it exits 1 when logged out, if it has any.
    pub login_status: &'static [&'static str],
    pub command: fn(Cmd, &Job) -> Result<Cmd>,
    pub read: fn(&Value, &mut Progress),
}

/// What an agent's output has shown so far.
#[derive(Default)]
pub struct Progress {
    pub action: String,
    pub usage: Usage,
    pub failure: Option<Failure>,
    /// Retrying cannot help, so the agent is ended now.
    pub hopeless: bool,
}

impl Progress {
    /// Without an adapter, the last line is the latest action.
    pub(super) fn read(&mut self, adapter: Option<&Adapter>, lines: &[u8]) {
        let Some(adapter) = adapter else {
            let lines = lines.trim_ascii_end();
            let last = &lines[memchr::memrchr(b'\n', lines).map_or(0, |at| at + 1)..];
            return self.act(&String::from_utf8_lossy(&last[..last.len().min(1000)]));
        };
        for line in lines.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"{")) {
            if let Ok(event) = serde_json::from_slice(line) {
                (adapter.read)(&event, self);
            }
        }
    }

    pub fn act(&mut self, action: &str) {
        if !action.trim().is_empty() {
            self.action = text::one_line(&secrets::mask(action), 120);
        }
    }

    pub fn fail(&mut self, kind: FailureKind, detail: &str) {
        self.failure = Some(Failure::new(kind, text::one_line(&secrets::mask(detail), 300)));
        self.hopeless |= kind == FailureKind::Login;
    }
}

/// The fault that an HTTP status stands for.
pub fn kind_of_status(status: Option<u64>) -> FailureKind {
    match status {
        Some(401 | 403) => FailureKind::Login,
        Some(429) => FailureKind::RateLimit,
        Some(500..) => FailureKind::Overloaded,
        _ => FailureKind::Crash,
    }
}

impl Adapter {
    pub(super) fn check_login(&self, program: &Path) -> Result<()> {
        if self.login_status.is_empty() {
            return Ok(());
        }
        match Cmd::new(program).args(self.login_status).timeout(Duration::from_secs(20)).run()?.ended {
            Ended::Code(1) => Err(Error::new(format!("{} is not logged in", self.name)).hint(self.login)),
            _ => Ok(()),
        }
    }

    /// Names a failure, and adds the way out.
    pub(super) fn explain(&self, failure: Failure) -> Failure {
        let (what, way_out) = match failure.kind {
            FailureKind::Login => ("has a bad login", Some(self.login)),
            FailureKind::RateLimit => ("hit a rate limit", Some("wait, or lower --max-parallel")),
            FailureKind::Overloaded => ("found its service overloaded or down", Some("wait a few minutes")),
            FailureKind::Denied => ("was denied a permission", Some("allow it in the agent's own settings")),
            _ => ("failed", None),
        };
        let hint = way_out.map(|way_out| format!("{way_out}, then `pdebug resume`"));
        Failure { message: format!("{} {what}: {}", self.name, failure.message), hint, ..failure }
    }
}
