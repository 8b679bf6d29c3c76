//! Finds the real programs that a rig links into its own `PATH`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// What every rig has. Add others with `Rig::tool`.
pub(super) const BASICS: &str = "basename bash cat chmod cp cut date dirname env false find git grep head \
    ln ls mkdir mkfifo mv python3 readlink rm sed sh sleep sort tail touch tr true uname wc yes";

/// A copy of one of these on the system's `PATH` is the developer's own, and may be logged in to a paid service.
const AGENT_CLIS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

/// Where `scripts/install/` puts things: `$PDEBUG_TOOLS`, or else `.tools`.
pub fn folder() -> PathBuf {
    let chosen = env::var_os("PDEBUG_TOOLS").filter(|path| !path.is_empty());
    Path::new(env!("CARGO_MANIFEST_DIR")).join(chosen.unwrap_or(".tools".into()))
}

/// The program from the tools folder, or else from the system. A missing one fails the test.
pub fn find(name: &str) -> PathBuf {
    if name == "python3" {
        return PYTHON.clone();
    }
    let mut folders = vec![folder().join("bin")];
    if !AGENT_CLIS.contains(&name) {
        folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    }
    // A version manager's shims need the environment that the rig clears.
    let mut candidates = folders
        .iter()
        .filter(|folder| !folder.ends_with("shims"))
        .map(|folder| folder.join(name));
    candidates
        .find(|path| path.is_file())
        .unwrap_or_else(|| missing(name))
}

/// A program of an older `release`, such as `jest@24.9.0`, which `npm_install_old` has installed.
pub fn old_from_npm(release: &str, program: &str) -> PathBuf {
    let path = folder().join(format!("npm/{release}/node_modules/.bin/{program}"));
    if path.is_file() {
        path
    } else {
        missing(release)
    }
}

/// The interpreter itself, behind any shim or virtual environment.
///
/// Starting Python is most of the tests' work. On Linux the distribution's is preferred, since it
/// is an optimized build and loads none of the developer's packages.
static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
    if cfg!(target_os = "linux")
        && let Ok(python) = Path::new("/usr/bin/python3").canonicalize()
    {
        return python;
    }
    match Command::new("python3")
        .args([
            "-c",
            "import os, sys; print(os.path.realpath(sys.executable))",
        ])
        .output()
    {
        Ok(asked) if asked.status.success() => {
            String::from_utf8(asked.stdout).unwrap().trim_end().into()
        }
        _ => missing("python3"),
    }
});

fn missing(name: &str) -> ! {
    panic!("this test needs `{name}`, which is not installed: run it through scripts/test")
}
