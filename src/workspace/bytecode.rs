//! Keeping Python from running the old code's bytecode in the checkout.
//!
//! Bytecode is trusted if its source has the same size and the same time in whole seconds. A worktree loses all of its
//! own at each move; the checkout's is the user's.

use std::path::Path;
use std::time::Duration;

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

/// Whether the source was written so soon after the bytecode that Python may not notice.
fn may_mislead(compiled: &Path) -> bool {
    let module = name_of(compiled).split('.').next().unwrap_or_default();
    let written = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
    let source = compiled.parent().and_then(|cache| written(&cache.with_file_name(format!("{module}.py"))));
    let later_by = source.zip(written(compiled)).and_then(|(source, compiled)| source.duration_since(compiled).ok());
    later_by.is_some_and(|gap| gap < Duration::from_secs(2))
}
