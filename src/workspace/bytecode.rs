//! Keeping Python from running the old code's bytecode in the checkout.
//!
//! Bytecode is trusted if its source has the same size and the same time in whole seconds. A worktree loses all of its
//! own at each move; the checkout's is the user's.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::paths::{entries, name_of};
use crate::process::Site;

/// `strays` are the checkout's untracked and ignored paths.
pub(super) fn distrust(site: &mut Site, strays: &[String]) {
    let mut caches = strays.iter().map(|path| site.root.join(path)).filter(|path| path.ends_with("__pycache__"));
    if site.var("PYTHONPYCACHEPREFIX").is_some() || caches.any(|cache| entries(&cache).iter().any(|it| may_mislead(it)))
    {
        // This compiles every library again, so it is kept for when it is needed.
        site.env.insert("PYTHONPYCACHEPREFIX".into(), Some(site.tmp.join("pycache").into()));
    } else {
        // The fix may be taken back within the second, and its bytecode must not outlive it.
        site.env.insert("PYTHONDONTWRITEBYTECODE".into(), Some("1".into()));
    }
}

/// Whether the source was written, or a build may yet write it, so soon after the bytecode that Python may not notice.
fn may_mislead(compiled: &Path) -> bool {
    let module = name_of(compiled).split('.').next().unwrap_or_default();
    let written = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
    let Some((cache, made)) = compiled.parent().zip(written(compiled)) else { return false };
    let soon = made..made + Duration::from_secs(2);
    let source = written(&cache.with_file_name(format!("{module}.py")));
    SystemTime::now() < soon.end || source.is_some_and(|source| soon.contains(&source))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_bytecode_is_doubted_only_if_its_source_changed_just_after_it() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("__pycache__")).unwrap();
        let write = |name: &str, millis| {
            let file = std::fs::File::create(folder.path().join(name)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_millis(millis)).unwrap();
            folder.path().join(name)
        };
        let compiled = write("__pycache__/leap.cpython-311.pyc", 10_200);
        for (source_written, doubted) in [(10_100, false), (10_900, true), (60_000, false)] {
            write("leap.py", source_written);
            assert_eq!(may_mislead(&compiled), doubted, "{source_written}");
        }
    }
}
