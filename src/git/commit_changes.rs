//! Making a commit from a list of changes. Only the folders that hold a changed file are rewritten,
//! so the time does not grow with the repository's size.

use std::collections::BTreeMap;

use super::objects::Entry;
use super::{Author, Change, Git, TreeId};
use crate::model::{CommitId, Result};

/// A path relative to the folder being rewritten, and the file to put there. `None` deletes it.
type Edit<'a> = (&'a [u8], Option<&'a Entry>);

/// How `git ls-tree` starts the entry of a folder.
const FOLDER_PREFIX: &str = "040000 tree ";

impl Git {
    /// Creates a commit on top of `base` with `changes` applied. No branch or working tree changes.
    pub fn commit_changes(
        &self,
        base: &CommitId,
        changes: &[Change],
        message: &str,
    ) -> Result<CommitId> {
        let edits = changes
            .iter()
            .map(|change| (change.name.as_slice(), change.new.as_ref()))
            .collect();
        let tree = self.make_tree(&self.entries_after_edits(Some(base.as_str()), edits)?)?;
        self.commit(&tree, base, message, Author::Pdebug)
    }

    /// Returns the entries of the git tree `tree` after `edits`: each name with its mode, type and
    /// hash. `None` stands for an empty tree. Edited subfolders are written to the repository on
    /// the way.
    fn entries_after_edits(
        &self,
        tree: Option<&str>,
        edits: Vec<Edit>,
    ) -> Result<BTreeMap<Vec<u8>, String>> {
        let listed = tree
            .map(|tree| self.remembered(format!("ls-tree -z --full-tree {tree}")))
            .transpose()?;
        let rows = listed
            .iter()
            .flat_map(|rows| rows.split(|&byte| byte == 0))
            .filter_map(|row| split_once(row, b'\t'));
        let mut entries: BTreeMap<_, _> = rows
            .map(|(entry, name)| (name.to_vec(), String::from_utf8_lossy(entry).into_owned()))
            .collect();
        let mut subfolder_edits: BTreeMap<&[u8], Vec<Edit>> = BTreeMap::new();
        for (path, new) in edits {
            match (split_once(path, b'/'), new) {
                (Some((folder, rest)), _) => {
                    subfolder_edits.entry(folder).or_default().push((rest, new))
                }
                (None, Some(new)) => {
                    entries.insert(path.into(), new.to_string());
                }
                (None, None) => {
                    // A deletion is of a file, so a folder with that name stays.
                    if !entries
                        .get(path)
                        .is_some_and(|entry| entry.starts_with(FOLDER_PREFIX))
                    {
                        entries.remove(path);
                    }
                }
            }
        }
        for (name, edits) in subfolder_edits {
            let folder = entries
                .get(name)
                .and_then(|entry| entry.strip_prefix(FOLDER_PREFIX));
            let was_folder = folder.is_some();
            let inside = self.entries_after_edits(folder, edits)?;
            if !inside.is_empty() {
                entries.insert(
                    name.into(),
                    format!("{FOLDER_PREFIX}{}", self.make_tree(&inside)?.0),
                );
            } else if was_folder {
                // Git stores no empty folder. If the entry is not a folder, a file has taken the
                // folder's place and must stay.
                entries.remove(name);
            }
        }
        Ok(entries)
    }

    /// Writes a git tree with the given entries, and returns its id.
    fn make_tree(&self, entries: &BTreeMap<Vec<u8>, String>) -> Result<TreeId> {
        let rows = entries
            .iter()
            .flat_map(|(name, entry)| [entry.as_bytes(), b"\t", name, b"\0"].concat());
        // A partial clone lacks the files outside its sparse checkout, and need not fetch them for
        // this.
        self.call("mktree -z --missing")
            .input(rows.collect::<Vec<_>>())
            .stdout_text()
            .map(TreeId)
    }
}

/// Splits `bytes` at the first `separator`, which neither part includes.
fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(separator, bytes).map(|found| (&bytes[..found], &bytes[found + 1..]))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;

    /// Commits `files` as git itself would. One that clashes with an earlier file or folder is left
    /// out.
    fn commit(root: &Path, files: &[(String, u8)]) -> CommitId {
        let work = tempfile::tempdir().unwrap();
        for (path, content) in files
            .iter()
            .map(|(path, content)| (work.path().join(path), content))
        {
            let _ = fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::write(&path, [*content]));
        }
        let git = Git::in_worktree(work.path(), &root.join(".git"));
        git.call("add -A").run().unwrap();
        git.call("-c user.name=T -c user.email=t@example.com commit-tree -m T")
            .arg(git.write_tree().unwrap().0)
            .stdout_commit()
            .unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded() })]

        #[test]
        fn the_changes_between_two_commits_make_one_into_the_other(
            sides in prop::array::uniform2(
                prop::collection::vec(("(a|a-|é\t\n)(/(a|a-|b)){0,2}", 0..2u8), 0..6),
            ),
        ) {
            let root = tempfile::tempdir().unwrap();
            let git = Git::at(root.path());
            git.call("init -q").run().unwrap();
            let [from, to] = sides.map(|files| commit(root.path(), &files));
            let changes = git.changes(&from, &to).unwrap();
            let made = git.commit_changes(&from, &changes, "Made").unwrap();
            prop_assert_eq!(git.tree_of(&made).unwrap(), git.tree_of(&to).unwrap());
        }
    }
}
