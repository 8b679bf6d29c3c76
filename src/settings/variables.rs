//! The variables of `env_file`, and finding the secrets among them and in the environment.

use std::path::Path;

use crate::model::text::{MIB, decode};
use crate::model::{Error, Result, secrets};
use crate::process::read_capped;

/// Has the values of key-like variables masked from now on.
pub fn protect_environment() {
    let text =
        |(name, value): (std::ffi::OsString, std::ffi::OsString)| name.into_string().ok().zip(value.into_string().ok());
    secrets::learn(std::env::vars_os().filter_map(text).filter(|(name, _)| secrets::is_key_like(name)));
}

/// Reads `env_file`, and has its values masked from now on.
pub fn load(env_file: Option<&Path>) -> Result<Vec<(String, String)>> {
    let Some(path) = env_file else { return Ok(Vec::new()) };
    let unusable = |why: String| {
        Error::new(format!("env_file {}: {why}", path.display())).hint("correct the file, or the `env_file` setting")
    };
    let bytes = read_capped(path, MIB).map_err(|error| unusable(error.to_string()))?;
    let text = decode(&bytes.ok_or_else(|| unusable("there is no such file".into()))?);
    // The parser's own message quotes the line, which may hold a secret.
    let entries = (1..).zip(dotenvy::from_read_iter(text.as_bytes()));
    let read = entries.map(|(number, entry)| {
        entry.map_err(|_| unusable(format!("entry {number} is not NAME=VALUE (a value with spaces needs quotes)")))
    });
    let variables = read.collect::<Result<Vec<_>>>()?;
    secrets::learn(
        variables.iter().filter(|(name, value)| secrets::is_key_like(name) || !names_a_file(value, path)).cloned(),
    );
    Ok(variables)
}

/// Such a value, as in `APP=storefront`, is no secret, and masking it would garble the paths in reports.
fn names_a_file(value: &str, env_file: &Path) -> bool {
    let project = env_file.parent().unwrap_or(env_file);
    project.iter().any(|part| part == value)
        || [project.join(value), project.join("src").join(value)].iter().any(|it| it.exists())
}
