//! Removing what dead runs left behind, and nothing that anyone still needs.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use super::{conclude, restore_stash, salvage, seal};
use crate::git::Repo;
use crate::model::{Config, Event, Observer, Outcome, Result, State};
use crate::process::Cancel;
use crate::proof::Lab;
use crate::run::prepare::stash_label;
use crate::session::{Record, Session, Store, manifest};
use crate::settings::variables;
use crate::workspace::Workspace;

/// What is recorded of a run that ended without a word.
const SIGKILL: u8 = 9;

/// What became of one run's leftovers.
pub enum Fate {
    /// With what the user should know about it.
    Cleaned(Vec<String>),
    /// With the reason.
    Spared(&'static str),
}

/// Goes through this checkout's runs and workspaces, by name. A fault with one does not stop the others.
pub fn clean(repo: &Repo, config: &Config, observer: &Arc<dyn Observer>) -> Vec<(String, Result<Fate>)> {
    let store = Store::of(repo);
    // A run opens its record before its workspace, so in this order no new run's workspace is found without its record.
    let kept = store.all().into_iter().filter_map(|record| record.state().ok()).map(|state| state.start.config);
    let mut found = workspaces(repo, [config.clone(), Config::default()].into_iter().chain(kept));
    let mut fates = Vec::new();
    for record in store.all() {
        let before = found.len();
        found.retain(|(name, _), _| *name != record.name());
        fates.extend(of_run(repo, &record, found.len() < before, observer).transpose().map(|it| (record.name(), it)));
    }
    fates.extend(found.into_iter().map(|((name, _), config)| (name.clone(), of_workspace(repo, &config, &name))));
    fates
}

/// The name and home of each workspace that has a folder or a registered worktree, with settings that lead to it.
fn workspaces(repo: &Repo, configs: impl Iterator<Item = Config>) -> BTreeMap<(String, PathBuf), Config> {
    let places = configs.map(|config| Config { worktree_root: config.worktree_root, ..Config::default() });
    let homes: BTreeMap<_, _> = places.filter_map(|it| Some((Workspace::home(repo, &it).ok()?, it))).collect();
    let mut found = BTreeMap::new();
    for (home, config) in homes {
        let folders = std::fs::read_dir(&home).into_iter().flatten().flatten().map(|entry| entry.path());
        let registered = repo.worktrees_under(&home).into_iter().map(|(path, _)| path);
        for path in folders.filter(|path| path.is_dir()).chain(registered) {
            let name = path.strip_prefix(&home).ok().and_then(|rest| rest.iter().next()?.to_str());
            found.extend(name.map(|name| ((name.to_owned(), home.clone()), config.clone())));
        }
    }
    found
}

/// `None` if the run left nothing.
fn of_run(repo: &Repo, record: &Record, has_workspace: bool, observer: &Arc<dyn Observer>) -> Result<Option<Fate>> {
    if record.is_live() {
        return Ok(Some(Fate::Spared("it is running")));
    }
    let state = match record.state() {
        Err(_) if !has_workspace => return Ok(None),
        state => state?,
    };
    let killed = state.outcome == Some(Outcome::Interrupted) && state.signal.is_none();
    if !(has_workspace || killed || state.stash.is_some() || manifest::is_stale(record)) {
        return Ok(None);
    }
    Cancel::default().check()?;
    let session = Session::reopen(record.clone(), &repo.git, observer.clone())?;
    let state = session.state();
    if is_waiting(&state) {
        return Ok(Some(Fate::Spared("it is waiting for its host's agents; `pdebug close` gives it up")));
    }
    // Nothing is run here, so the file may have gone; while it is there, its secrets are masked.
    let _ = variables::load(state.config().env_file.as_deref());
    let config = Config { env_file: None, ..state.config().clone() };
    let workspace = Workspace::open(repo, &config, &record.name())?;
    let lab = Lab::new(&workspace, config, state.start.base.clone(), record.bug()?, Some(&session))?;
    let stash = || repo.find_stash(&stash_label(&state.start.id));
    let stashed = stash()?.is_some();
    let (saved, restored) = (salvage(&lab, &session), restore_stash(repo, &session));
    let ending = if state.outcome.is_none() {
        conclude(&session, Event::Interrupted { signal: SIGKILL })
    } else {
        seal(&session)
    };
    let now = saved.and(restored).and(ending)?.state;

    let mut news: Vec<_> = now.notes.iter().skip(state.notes.len()).cloned().collect();
    news.extend((stashed && stash()?.is_none()).then(|| "your stashed changes are back".into()));
    news.extend(now.is_unfinished().then(|| format!("`pdebug resume {}` goes on with it", record.name())));
    Ok(Some(Fate::Cleaned(news)))
}

/// A `resume` that was killed leaves no outcome, and the host's agents still have their worktrees.
fn is_waiting(state: &State) -> bool {
    state.closing.is_none() && state.wait.is_some() && matches!(state.outcome, None | Some(Outcome::Waiting))
}

/// For a workspace that has no record.
fn of_workspace(repo: &Repo, config: &Config, name: &str) -> Result<Fate> {
    if name.starts_with(crate::bisect::manual::WORKSPACE) {
        return Ok(Fate::Spared("it belongs to a bisect by hand"));
    }
    Cancel::default().check()?;
    let workspace = Workspace::open(repo, config, name)?;
    let folder = File::open(&workspace.root);
    if folder.as_ref().is_ok_and(|folder| folder.try_lock().is_err()) {
        return Ok(Fate::Spared("it is in use"));
    }
    workspace.remove().map(|()| Fate::Cleaned(Vec::new()))
}
