//! Who last changed a line, and how long ago.

use jiff::{SignedDuration, Timestamp};

use super::{Git, Repo};
use crate::model::evidence::{LineChange, Place};
use crate::model::{CommitId, RepoPath, Result, text};

/// Measured back from the commit that is debugged, so that the answer is the same on any day.
const RECENT: SignedDuration = SignedDuration::from_hours(14 * 24);
/// Blame takes seconds on a long history, and an older change says little about a new bug.
const DEEPEST: usize = 300;

/// The last stretch of history before a commit.
pub struct History<'a> {
    git: &'a Git,
    tip: &'a CommitId,
    tip_at: Timestamp,
    /// The commit before the stretch, unless the history is shorter.
    floor: Option<CommitId>,
}

impl Git {
    pub fn history<'a>(&'a self, tip: &'a CommitId) -> Result<History<'a>> {
        let call = self.call("rev-list --timestamp --first-parent").arg(format!("--max-count={}", DEEPEST + 1));
        let listed = call.arg(tip.as_str()).text()?;
        let row = |at: usize| listed.lines().nth(at)?.split_once(' ');
        let tip_at = row(0).and_then(|(seconds, _)| moment(seconds)).unwrap_or(Timestamp::UNIX_EPOCH);
        Ok(History { git: self, tip, tip_at, floor: row(DEEPEST).and_then(|(_, commit)| commit.parse().ok()) })
    }
}

impl History<'_> {
    /// `None` for a line that is not there, is older than the stretch, or dates from the first commit.
    pub fn last_change(&self, place: &Place) -> Result<Option<LineChange>> {
        // In a partial clone, blame would fetch every version of the file, one at a time.
        let git = self.git.with("GIT_NO_LAZY_FETCH", "1");
        let call = git.call("-c blame.showRoot=false blame --porcelain -w --no-textconv --no-ignore-revs-file");
        let range = self.floor.iter().map(|floor| format!("^{floor}")).chain([self.tip.to_string()]);
        let call = call.arg(format!("-L{0},{0}", place.line)).args(range).args(["--", place.file.as_str()]);
        Ok(call.answer()?.and_then(|blamed| {
            let field = |name: &str| blamed.lines().find_map(|line| line.strip_prefix(name));
            let at = moment(field("committer-time ")?).filter(|_| field("boundary").is_none())?;
            Some(LineChange {
                place: place.clone(),
                commit: blamed.split(' ').next()?.parse().ok()?,
                subject: text::one_line(field("summary ")?, 200),
                at,
                recent: self.tip_at.duration_since(at) <= RECENT,
            })
        }))
    }
}

impl Repo {
    /// The checkout's files, committed or not, less the ignored ones.
    pub fn present_files(&self) -> Result<Vec<RepoPath>> {
        let mut names = self.git.call("ls-files -z --cached --others --exclude-standard").list()?;
        names.dedup();
        Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
    }
}

fn moment(seconds: &str) -> Option<Timestamp> {
    Timestamp::from_second(seconds.parse().ok()?).ok()
}
