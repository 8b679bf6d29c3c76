//! Cargo packages and workspaces. `cargo test` builds what it needs.

use toml::{Table, Value};

use super::{Detector, Package, Project, Step, parent, stem};
use crate::ecosystem::{self, Ecosystem};
use crate::model::text::quote;

/// The detector for Cargo.
pub struct Cargo;

impl Detector for Cargo {
    fn ecosystem(&self) -> &'static Ecosystem {
        &ecosystem::rust::ECOSYSTEM
    }

    fn package(&self, project: &Project, folder: &str) -> Option<Package> {
        let manifest = project.toml(folder, "Cargo.toml")?;
        let suite = match (
            manifest.contains_key("package"),
            manifest.contains_key("workspace"),
        ) {
            (true, _) => "cargo test",
            (false, true) => "cargo test --workspace",
            (false, false) => return None,
        };
        Some(Package {
            narrow,
            run_tests_in,
            without_doctests: Some(Step::found(folder, format!("{suite} --tests"))),
            ..Package::new(folder, suite)
        })
    }

    fn depends_on(&self, project: &Project, folder: &str, needed: &str) -> Option<bool> {
        let own = project.toml(folder, "Cargo.toml")?;
        let theirs = project.toml(needed, "Cargo.toml")?;
        let name = theirs.get("package")?.get("name")?.as_str()?;
        let targets = own
            .get("target")
            .and_then(Value::as_table)
            .into_iter()
            .flat_map(Table::values);
        let tables = [&own]
            .into_iter()
            .chain(targets.filter_map(Value::as_table))
            .flatten();
        let lists = tables
            .filter(|(key, _)| key.ends_with("dependencies"))
            .filter_map(|(_, list)| list.as_table());
        // A dependency that is renamed gives its real name as `package`.
        Some(lists.flatten().any(|(key, dependency)| {
            dependency
                .get("package")
                .and_then(Value::as_str)
                .unwrap_or(key)
                == name
        }))
    }
}

/// Runs the nearest integration tests or, with none, the tests of the first changed module.
fn narrow(package: &Package, tests: &[&str], changed: &[&str]) -> Option<String> {
    let targets = tests
        .iter()
        .filter(|test| parent(test) == "tests")
        .map(|test| format!("--test {}", quote(stem(test))));
    let modules = changed
        .iter()
        .filter(|file| file.starts_with("src/"))
        .map(|file| match stem(file) {
            "lib" | "main" => "--lib".into(),
            module => quote(&format!("{module}::")),
        });
    package
        .run_with(targets)
        .or_else(|| package.run_with(modules.take(1)))
}

/// Runs the integration tests that are files of their own. For tests inside the source it filters
/// by module, which takes in that module's doctests too.
fn run_tests_in(package: &Package, files: &[&str]) -> Option<String> {
    if files.iter().all(|file| parent(file) == "tests") {
        return narrow(package, files, &[]);
    }
    let module = |file: &&str| {
        let name = stem(file);
        // A file at the root of a crate adds nothing to the names of its tests.
        let is_module = file.starts_with("src/") && !["lib", "main", "src"].contains(&name);
        is_module.then(|| quote(&format!("{name}::")))
    };
    let modules: Option<Vec<String>> = files.iter().map(module).collect();
    Some(match modules {
        Some(modules) => format!("{} -- {}", package.runner, modules.join(" ")),
        None => package.runner.clone(),
    })
}
