//! Cargo packages and workspaces. `cargo test` builds what it needs.

use super::{Ecosystem, Package, Project, parent, stem};
use crate::model::text::quote;

pub const CARGO: Ecosystem = Ecosystem { endings: &["rs"], manifests: &["Cargo.toml"], read };

fn read(project: &Project, folder: &str) -> Option<Package> {
    let manifest: toml::Table = project.text(folder, "Cargo.toml").parse().ok()?;
    let suite = match (manifest.contains_key("package"), manifest.contains_key("workspace")) {
        (true, _) => "cargo test",
        (false, true) => "cargo test --workspace",
        (false, false) => return None,
    };
    Some(Package { narrow, ..Package::new(folder, suite) })
}

/// The nearest integration tests, or else the changed modules' own.
fn narrow(package: &Package, tests: &[&str], changed: &[&str]) -> Option<String> {
    let targets =
        tests.iter().filter(|test| parent(test) == "tests").map(|test| format!("--test {}", quote(stem(test))));
    let modules = changed.iter().filter(|file| file.starts_with("src/")).map(|file| match stem(file) {
        "lib" | "main" => "--lib".into(),
        module => quote(&format!("{module}::")),
    });
    package.run_with(targets).or_else(|| package.run_with(modules.take(1)))
}
