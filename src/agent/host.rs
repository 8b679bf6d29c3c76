//! Giving a host's agent, which pdebug does not start, the folder and variables that any other agent is started with.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use super::Job;
use crate::model::text::{fenced, quote};
use crate::model::{Context, Result};

/// Writes a script that enters the job's site, and ends the brief with how to use it.
pub fn equip(job: &Job) -> Result<()> {
    let (site, brief_file) = (job.site, &job.task.brief_file);
    let own = job.variables().into_iter().chain([("TMPDIR", OsString::from(&site.tmp))]);
    let variables = site.env.clone().into_iter().chain(own.map(|(name, value)| (name.to_owned(), Some(value))));
    let mut script = String::new();
    // An `env_file` may have names that a shell cannot.
    for (name, value) in variables.filter(|(name, _)| crate::compiled!("^[A-Za-z_][A-Za-z0-9_]*$").is_match(name)) {
        script += &match value {
            Some(value) => format!("export {name}={}\n", quote(&value.to_string_lossy())),
            None => format!("unset {name}\n"),
        };
    }
    script += &format!("cd {}\n", quote(&site.root.to_string_lossy()));
    let script_file = brief_file.with_file_name("enter.sh");
    let made = File::options().write(true).create(true).truncate(true).mode(0o600).open(&script_file);
    made.and_then(|mut file| file.write_all(script.as_bytes()))
        .context(format_args!("cannot write {}", script_file.display()))?;

    let example = fenced(&format!(". {} && COMMAND", quote(&script_file.to_string_lossy())), "sh");
    let section = format!(
        "## Your shell\n\nYou did not start in your worktree, and nothing but your care protects the user's checkout. \
         Give file tools absolute paths inside the worktree. Begin **every** shell command as below: that enters the \
         worktree and sets the variables named above, with a `PATH` on which tests load the worktree's code. The script \
         may hold secrets, so do not print it.\n\n{example}\n\nWrite the output file last: once it exists, the worktree \
         may be taken away."
    );
    job.add_to_brief(&section)
}
