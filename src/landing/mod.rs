//! Putting fixes into the user's checkout, with a way back.

mod undo;

pub use undo::undo;

use std::fs::File;

use crate::git::{Author, Repo};
use crate::model::event::{FAILS_IN_CHECKOUT, Landing};
use crate::model::verdict::Candidate;
use crate::model::{CommitId, Error, Event, HypothesisId, Result, State, Verdict, secrets, text};
use crate::process::{Cancel, Guard};
use crate::proof::Lab;
use crate::session::Session;
use crate::workspace::Workspace;

/// The user may commit while a landing is being checked, and it is then planned again.
const MOST_PLANS: usize = 3;

/// Fixes that may land. Only a proven verdict, or the user's own choice, makes one.
pub struct Landable {
    fixes: Vec<(HypothesisId, Candidate)>,
    by_user: bool,
    recheck: bool,
}

/// Why a landing did not happen, with the output that shows it.
struct Refusal(String, Option<String>);

impl Landable {
    /// `None` unless there are some, and all are proven.
    pub fn proven(state: &State, ids: &[HypothesisId]) -> Option<Self> {
        let fix = |id: &HypothesisId| {
            let it = state.get(*id).filter(|it| it.verdict() == Some(Verdict::Proven))?;
            Some((*id, it.candidate()?.clone()))
        };
        let fixes = ids.iter().map(fix).collect::<Option<Vec<_>>>().filter(|fixes| !fixes.is_empty())?;
        Some(Self { fixes, by_user: false, recheck: true })
    }

    /// The user may also take a fix that is under review, but not one that was rejected.
    pub fn chosen(state: &State, ids: &[HypothesisId], recheck: bool) -> Result<Self> {
        let session = &state.start.id;
        let look = format!("`pdebug show {session}` lists its hypotheses and their verdicts");
        let mut fixes: Vec<(HypothesisId, Candidate)> = Vec::new();
        for &id in ids {
            let it = state.get(id).ok_or_else(|| Error::new(format!("{session} has no {id}")).hint(&look))?;
            if state.applied().contains(&id) {
                return Err(Error::new(format!("{id} is already applied"))
                    .hint(format!("`pdebug undo {session}` takes it back")));
            }
            let Some(candidate) = it.candidate().filter(|_| it.verdict() != Some(Verdict::Rejected)) else {
                let why = it.reasons().into_iter().next().unwrap_or_else(|| "it has no verdict yet".into());
                return Err(Error::new(format!("{id} has no fix that can be applied: {why}")).hint(look));
            };
            if fixes.iter().all(|(listed, _)| *listed != id) {
                fixes.push((id, candidate.clone()));
            }
        }
        Ok(Self { fixes, by_user: true, recheck })
    }
}

/// Lands the fixes, or records why not and leaves the checkout as it was. Returns whether they landed.
pub fn land(lab: &Lab, session: &Session, landable: &Landable) -> Result<bool> {
    let (repo, _lock) = (lab.repo, lock(lab.repo, session)?);
    for _ in 0..MOST_PLANS {
        let landing = match plan(lab, session, landable)? {
            Ok(landing) => landing,
            Err(refusal) => return fail(session, refusal),
        };
        Cancel::default().check()?;
        if !stands_at(repo, &landing, &landing.pre_apply)? {
            continue;
        }
        session.append(Event::LandingStarted { landing: landing.clone() })?;
        let moved = if landing.uncommitted {
            repo.edit(&landing.from, &landing.to)
        } else {
            repo.fast_forward(landing.branch.as_deref(), &landing.from, &landing.to)
        };
        return match moved {
            Ok(()) => std::thread::scope(|scope| {
                // No worktree is needed from here on, so they can go while the test runs.
                scope.spawn(|| lab.workspace.shed(0));
                confirm(lab, session, &landing)
            }),
            Err(error) => fail(session, Refusal("the checkout could not take the fix".into(), Some(error.message))),
        };
    }
    fail(session, Refusal("HEAD kept moving while the fix was being checked".into(), None))
}

/// Settles a landing that was cut off: it goes on if the checkout has the fix, and is dropped if not.
pub fn recover(lab: &Lab, session: &Session) -> Result<()> {
    let Some(landing) = session.view(|state| state.landing.clone()) else { return Ok(()) };
    let _lock = lock(lab.repo, session)?;
    if !has_arrived(lab.workspace, &landing)? {
        return fail(session, Refusal("the landing was interrupted".into(), None)).map(drop);
    }
    if landing.recheck && !landing.uncommitted && !lab.repo.git.is_ancestor(&landing.to, &lab.repo.head()?)? {
        session.note("the fix's test was not run in the checkout, which has since left the fix's branch")?;
        return session.append(Event::Landed);
    }
    confirm(lab, session, &landing).map(drop)
}

fn lock(repo: &Repo, session: &Session) -> Result<File> {
    repo.await_checkout(|| session.observer().activity(None, "waiting for another run to land"))
}

fn plan(lab: &Lab, session: &Session, landable: &Landable) -> Result<Result<Landing, Refusal>> {
    let (repo, start) = (lab.repo, session.view(|state| state.start.clone()));
    let refuse = |reason: String| Ok(Err(Refusal(reason, None)));
    if let Err(error) = repo.require_no_operation() {
        return refuse(error.message);
    }
    let branch = repo.branch()?;
    let still_there = |name: &String| repo.git.resolve(&format!("refs/heads/{name}")).is_ok_and(|tip| tip.is_some());
    if branch != start.branch && (!landable.by_user || start.branch.as_ref().is_some_and(still_there)) {
        let place = |branch: &Option<String>| {
            branch.as_ref().map_or("a detached HEAD".into(), |name| format!("the branch {name}"))
        };
        return refuse(format!(
            "the run began on {}, and the checkout is now on {}",
            place(&start.branch),
            place(&branch)
        ));
    }
    let (pre_apply, uncommitted) = (repo.head()?, start.config.include_uncommitted);
    if branch.is_none() && !landable.by_user && !repo.git.is_ancestor(&start.head, &pre_apply)? {
        return refuse("the detached HEAD has moved to another line of history".into());
    }
    let from = if uncommitted { repo.snapshot(&pre_apply)? } else { pre_apply.clone() };
    let mut to = from.clone();
    for (id, fix) in &landable.fixes {
        let tree = match lab.workspace.pick(&to, &fix.commit, false)? {
            Ok(tree) if tree == repo.git.tree_of(&to)? => {
                return refuse(format!("the checkout already has the change of {id}"));
            }
            Ok(tree) => tree,
            Err(conflicts) => return refuse(format!("{id} conflicts in {}", text::some_of(conflicts))),
        };
        let author = if uncommitted { Author::Pdebug } else { Author::User };
        to = match repo.git.commit(&tree, &to, &repo.git.message_of(&fix.commit)?, author) {
            Ok(commit) => commit,
            Err(error) => return Ok(Err(Refusal("the fix could not be committed".into(), Some(error.message)))),
        };
    }
    if !uncommitted && !repo.git.has_identity()? {
        session
            .note("git knows no identity here, so pdebug is the author; set user.name and user.email to change that")?;
    }
    if landable.fixes.len() > 1 || repo.git.tree_of(&from)? != repo.git.tree_of(&start.base)? {
        let fixes: Vec<_> = landable.fixes.iter().map(|(_, fix)| fix).collect();
        let mut against = lab.holds("landing", &from, &to, &fixes)?.into_iter();
        if let Some(finding) = against.find(|it| !landable.by_user || it.verdict() == Verdict::Rejected) {
            return Ok(Err(Refusal(format!("on top of {}, {}", from.short(), finding.text), finding.output)));
        }
    }
    let ids = landable.fixes.iter().map(|(id, _)| *id).collect();
    Ok(Ok(Landing { ids, branch, pre_apply, from, to, uncommitted, recheck: landable.recheck }))
}

/// Runs the fixes' tests once more, in the checkout, and rolls back unless they pass.
fn confirm(lab: &Lab, session: &Session, landing: &Landing) -> Result<bool> {
    let state = session.state();
    for it in landing.ids.iter().filter(|_| landing.recheck).filter_map(|id| state.get(*id)) {
        let Some((fix, report)) = it.candidate().zip(it.report()) else { continue };
        if let Ok(test) = report.path(&report.test_file)
            && !lab.repo.root.join(test.as_str()).exists()
            && lab.repo.leaves_out(&test)?
        {
            session.note(format!("{test} lies outside your sparse checkout, so it ran only in a worktree"))?;
            continue;
        }
        session.observer().activity(None, &format!("in the checkout: {}", fix.test_command));
        let checked = lab.recheck(fix);
        if matches!(checked, Ok(Ok(()))) {
            continue;
        }
        let what = if checked.is_ok() { FAILS_IN_CHECKOUT } else { "the last check was cut short" };
        let output = checked.clone().ok().and_then(Result::err).map(|output| text::last_lines(&output, 40));
        let id = &state.start.id;
        if let Err(error) = roll_back(lab.repo, landing) {
            // It is still unchecked, so the landing stays open for `resume`.
            let _failure = checked?;
            let reason = format!("{what}, and the fix is still there, since {error}; `pdebug undo {id}` takes it back");
            return session.append_together(vec![Event::Landed, Refusal(reason, output).into()]).map(|()| false);
        }
        let mut reason = format!("{what}, so it was rolled back");
        if Guard::in_force() == Guard::Landlock && output.as_ref().is_some_and(|it| it.contains("ermission denied")) {
            reason += "; under Landlock it cannot add a file to the checkout's top folder, so if that is why, install \
                bubblewrap or apply with --skip-recheck";
        }
        fail(session, Refusal(reason, output))?;
        return checked.map(|_| false);
    }
    session.append(Event::Landed).map(|()| true)
}

fn roll_back(repo: &Repo, landing: &Landing) -> Result<()> {
    repo.require_no_operation()?;
    if landing.uncommitted {
        repo.edit(&landing.to, &landing.from)
    } else if !stands_at(repo, landing, &landing.to)? {
        Err(Error::new("HEAD has moved on"))
    } else if repo.is_pushed(&landing.to)? {
        Err(Error::new("it has been pushed"))
    } else {
        repo.step_back(&landing.to, &landing.from)
    }
}

fn stands_at(repo: &Repo, landing: &Landing, head: &CommitId) -> Result<bool> {
    Ok(repo.branch()? == landing.branch && repo.head()? == *head)
}

fn has_arrived(workspace: &Workspace, landing: &Landing) -> Result<bool> {
    let (repo, git) = (&workspace.repo, &workspace.repo.git);
    if !landing.uncommitted {
        let name = landing.branch.as_ref().map_or("HEAD".into(), |name| format!("refs/heads/{name}"));
        return git.resolve(&name)?.map_or(Ok(false), |tip| git.is_ancestor(&landing.to, &tip));
    }
    // The user may have edited the same files since.
    let now = repo.snapshot(&repo.head()?)?;
    Ok(workspace.pick(&now, &as_one_commit(repo, landing)?, false)? == Ok(git.tree_of(&now)?))
}

fn as_one_commit(repo: &Repo, landing: &Landing) -> Result<CommitId> {
    repo.git.commit(&repo.git.tree_of(&landing.to)?, &landing.from, "Landed fixes", Author::Pdebug)
}

fn fail(session: &Session, refusal: Refusal) -> Result<bool> {
    session.append(refusal.into()).map(|()| false)
}

impl From<Refusal> for Event {
    fn from(Refusal(reason, output): Refusal) -> Self {
        let mask = |text: String| secrets::mask(&text).into_owned();
        Self::LandingFailed { reason: mask(reason), output: output.map(mask) }
    }
}
