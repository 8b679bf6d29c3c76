//! Maven and Gradle builds. A module is tested from the top of its build, which alone can resolve its siblings.

use super::{Ecosystem, Package, Project, Step, ancestors, join, stem, within};
use crate::model::text::{self, quote};

const ENDINGS: &[&str] = &["java", "kt", "scala", "groovy"];
pub const MAVEN: Ecosystem = Ecosystem { endings: ENDINGS, manifests: &["pom.xml"], read: maven };
pub const GRADLE: Ecosystem =
    Ecosystem { endings: ENDINGS, manifests: &["build.gradle", "build.gradle.kts"], read: gradle };

fn maven(project: &Project, folder: &str) -> Option<Package> {
    project.has(&join(folder, "pom.xml")).then_some(())?;
    let aggregates = |above: &&str| project.text(above, "pom.xml").contains("<module>");
    let top = ancestors(folder).filter(aggregates).last().unwrap_or(folder);
    let program = if project.has(&join(top, "mvnw")) { "./mvnw" } else { "mvn" };
    let module =
        within(top, folder).filter(|module| !module.is_empty()).map(|module| format!(" -pl {} -am", quote(module)));
    let narrow = |package: &Package, tests: &[&str], _: &[&str]| {
        let classes = text::join(tests.iter().map(|test| stem(test)), ",");
        let only = format!("{} -Dsurefire.failIfNoSpecifiedTests=false", quote(&format!("-Dtest={classes}")));
        package.run_with((!tests.is_empty()).then_some(only).into_iter())
    };
    Some(Package { narrow, ..from_top(top, folder, format!("{program} -B test{}", module.unwrap_or_default())) })
}

fn gradle(project: &Project, folder: &str) -> Option<Package> {
    GRADLE.manifests.iter().find(|name| project.has(&join(folder, name)))?;
    let has_settings =
        |above: &&str| ["settings.gradle", "settings.gradle.kts"].iter().any(|name| project.has(&join(above, name)));
    let top = ancestors(folder).find(has_settings).unwrap_or(folder);
    let program = if project.has(&join(top, "gradlew")) { "./gradlew" } else { "gradle" };
    let path =
        within(top, folder).filter(|module| !module.is_empty()).map(|module| format!(":{}:", module.replace('/', ":")));
    let task = quote(&format!("{}test", path.unwrap_or_default()));
    let narrow = |package: &Package, tests: &[&str], _: &[&str]| {
        package.run_with(tests.iter().map(|test| format!("--tests {}", quote(stem(test)))))
    };
    // A daemon would be ended with the command anyway.
    Some(Package { narrow, ..from_top(top, folder, format!("{program} --no-daemon --continue {task}")) })
}

fn from_top(top: &str, folder: &str, command: String) -> Package {
    Package { suite: Step::found(top, &command), ..Package::new(folder, command) }
}
