//! Making a suite run only some of its test modules. The others are deleted, so that the suite's
//! own command serves and its flags still apply.

use std::collections::BTreeSet;
use std::path::Path;

use crate::git::{Change, Git};
use crate::model::testing::TestRun;
use crate::model::{CommitId, Result};
use crate::runner::detect::{Project, is_named_as_test};
use crate::runner::{FileRole, role_of};

/// The test modules that had results in a run at base, sorted by whether they are to run again.
pub(super) struct TestModules<'a> {
    pub wanted: Vec<&'a str>,
    /// The others, except those that a wanted one may import.
    pub needless: Vec<&'a str>,
}

impl<'a> TestModules<'a> {
    pub fn of(project: &Project, at_base: &'a TestRun, is_wanted: impl Fn(&str) -> bool) -> Self {
        let modules: BTreeSet<&str> = at_base.results.keys().map(|it| it.file.as_str()).collect();
        let (wanted, mut needless): (Vec<&str>, Vec<&str>) = modules
            .into_iter()
            .filter(|file| project.has(file))
            .partition(|file| is_wanted(file));
        let texts: String = wanted.iter().map(|file| project.source(file)).collect();
        let may_be_imported = |file: &str| is_named_as_test(file) && texts.contains(name_of(file));
        needless.retain(|file| role_of(file) == FileRole::Test && !may_be_imported(file));
        Self { wanted, needless }
    }

    /// Makes a commit on top of `commit` that deletes the needless modules.
    pub fn delete_needless(&self, git: &Git, commit: &CommitId) -> Result<CommitId> {
        let paths = self.needless.iter().filter_map(|file| file.parse().ok());
        let deletions: Vec<Change> = paths.map(|path| Change::removing(&path)).collect();
        git.commit_changes(commit, &deletions, "Some test modules")
    }
}

/// The name by which other code would import a module: that of its file, without the extension.
pub(super) fn name_of(file: &str) -> &str {
    let stem = Path::new(file).file_stem();
    stem.and_then(|stem| stem.to_str()).unwrap_or(file)
}
