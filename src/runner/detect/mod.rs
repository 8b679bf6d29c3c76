//! Finding a project's packages and their commands. They come from the base commit, so no fix can
//! change them.

mod cargo;
mod cmake;
mod dependents;
mod go;
mod jvm;
mod make;
mod node;
mod python;
mod ruby;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Mutex;

use super::files::holds_tests;
pub use super::files::is_named_as_test;
use super::{FileRole, role_of};
use crate::ecosystem::{self, Ecosystem};
use crate::git::{Git, Repo};
use crate::model::{CommitId, RepoPath, Result, locked, text};

/// Every detector. Of two that find a package in one folder, the earlier is preferred.
static DETECTORS: &[&dyn Detector] = &[
    &cargo::Cargo,
    &python::Python,
    &node::Node,
    &go::Go,
    &jvm::Maven,
    &jvm::Gradle,
    &ruby::Ruby,
    &cmake::CMake,
    // The last resort, for a language that no other detector knows.
    &make::Make,
];
/// How many test files are run in place of a suite that is too slow.
const MOST_NARROWED_TESTS: usize = 20;

/// Finds the packages of one build tool, and the commands that install, build and test them.
trait Detector: Sync {
    /// The row of the table whose source files and manifests lead to this detector.
    fn ecosystem(&self) -> &'static Ecosystem;

    /// Whether one of that row's manifests is this tool's. It matters only where several tools
    /// share a row.
    fn reads(&self, _manifest: &str) -> bool {
        true
    }

    /// The package in `folder`, unless there is none or it has no tests to run.
    ///
    /// It is also asked about a root with no manifest, since some projects get by without one.
    fn package(&self, project: &Project, folder: &str) -> Option<Package>;

    /// Whether the package in `folder` depends on the one in `needed`. `None` if their manifests do
    /// not say.
    fn depends_on(&self, project: &Project, folder: &str, needed: &str) -> Option<bool>;
}

/// The names of the files that mark a folder as one of a detector's packages.
fn manifests_of(detector: &dyn Detector) -> impl Iterator<Item = &'static str> {
    let manifests = detector
        .ecosystem()
        .manifests
        .iter()
        .filter(|manifest| manifest.marks_package);
    manifests
        .map(|manifest| manifest.name)
        .filter(|name| detector.reads(name))
}

/// One command of the project.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub command: String,
    /// Where it runs, under the root.
    pub folder: String,
    /// Whether pdebug found it, rather than the user naming it.
    pub detected: bool,
}

/// A folder with tests of its own, and its commands.
#[derive(Clone)]
pub struct Package {
    pub folder: String,
    /// Installs its dependencies, where its test command does not.
    pub install: Option<Step>,
    /// Whether the checkout has its dependencies already, so that worktrees can copy them.
    installed: bool,
    pub build: Vec<Step>,
    pub suite: Step,
    /// Makes the command for a part of the suite. It is given the test files that are nearest to a
    /// change, and the changed files, as paths from `folder`.
    narrow: fn(&Package, &[&str], &[&str]) -> Option<String>,
    /// Makes the command that runs the tests in some files, which are given as paths from `folder`.
    run_tests_in: fn(&Package, &[&str]) -> Option<String>,
    /// The command to which `narrow` adds its arguments.
    runner: String,
    /// A command that runs each step of the suite, even after one has failed.
    pub every_step: Option<Step>,
    /// The suite less its Rust doctests, which are slow because each is compiled on every run.
    pub without_doctests: Option<Step>,
}

/// The files of the base commit, and the packages found among them.
pub struct Project {
    git: Git,
    base: CommitId,
    /// Where the user's installed dependencies are looked for.
    checkout: PathBuf,
    files: BTreeSet<String>,
    /// What each detector has found so far, by the detector's index and the folder.
    packages: Mutex<HashMap<(usize, String), Option<Package>>>,
    /// The text of each file that has been read so far, by its path.
    manifests: Mutex<HashMap<String, String>>,
}

impl Project {
    /// Lists the files of the commit `base`. Packages are found later, as they are asked for.
    pub fn at(repo: &Repo, base: &CommitId) -> Result<Self> {
        Ok(Self {
            git: repo.git.clone(),
            base: base.clone(),
            checkout: repo.root.clone(),
            files: repo
                .git
                .files(base)?
                .iter()
                .map(RepoPath::to_string)
                .collect(),
            packages: Mutex::default(),
            manifests: Mutex::default(),
        })
    }

    /// The packages that hold `files`, each once.
    pub fn packages_of(&self, files: &[RepoPath]) -> Vec<Package> {
        distinct(
            files
                .iter()
                .filter_map(|file| self.package_of(file.as_str())),
        )
    }

    /// Finds up to `limit` packages that lie inside no other of their kind.
    pub fn packages(&self, limit: usize) -> Vec<Package> {
        let mut places: Vec<(usize, &str)> = Vec::new();
        for file in &self.files {
            if let Some(detector_index) = detector_of_manifest(file) {
                places.push((detector_index, parent(file)));
            }
        }
        places.sort_by_key(|(detector_index, folder)| (ancestors(folder).count(), *detector_index));
        let mut found: Vec<(usize, Package)> = Vec::new();
        for (detector_index, folder) in places {
            let already_covers = |(other, outer): &(usize, Package)| {
                (*other == detector_index
                    || DETECTORS[detector_index].ecosystem().languages.is_empty())
                    && ancestors(folder).any(|it| it == outer.folder)
            };
            if found.len() < limit && !found.iter().any(already_covers) {
                found.extend(
                    self.package(detector_index, folder)
                        .map(|package| (detector_index, package)),
                );
            }
        }
        let mut packages: Vec<Package> = found.into_iter().map(|(_, package)| package).collect();
        if packages.is_empty() {
            // Some projects get by with no manifest at all.
            packages.extend((0..DETECTORS.len()).find_map(|index| self.package(index, "")));
        }
        distinct(packages.into_iter())
    }

    /// The part of a package's suite that lies nearest to `changed`, if any does.
    pub fn narrowed(&self, package: &Package, changed: &[RepoPath]) -> Result<Option<Step>> {
        let changed: Vec<&str> = changed
            .iter()
            .filter_map(|file| within(&package.folder, file.as_str()))
            .collect();
        let stems: Vec<&str> = changed
            .iter()
            .filter(|file| role_of(file) == FileRole::Source)
            .map(|file| stem(file))
            .collect();
        let mentioning: BTreeSet<String> = self
            .git
            .files_mentioning(&self.base, &stems)?
            .into_iter()
            .collect();
        // Nearest is a changed test, then one named after a changed module, then one that mentions
        // it.
        let distance = |test: &&str| {
            let named = stems
                .iter()
                .any(|name| stem(test).to_lowercase().contains(&name.to_lowercase()));
            [
                changed.contains(test),
                named,
                mentioning.contains(&join(&package.folder, test)),
            ]
            .iter()
            .position(|near| *near)
        };
        let is_test = |file: &&str| {
            is_named_as_test(file)
                || ["test", "tests", "__tests__"].contains(&parent(file))
                    && ecosystem_of_source(file).is_some()
        };
        let mut tests: Vec<&str> = self
            .under(&package.folder)
            .filter(is_test)
            .filter(|test| distance(test).is_some())
            .collect();
        tests.sort_by_key(distance);
        tests.truncate(MOST_NARROWED_TESTS);
        Ok(
            (package.narrow)(package, &tests, &changed).map(|command| Step {
                command,
                ..package.suite.clone()
            }),
        )
    }

    /// The commands that run the tests in `files` and as few others as may be, one for each package
    /// whose runner can do that.
    pub fn commands_for_tests(&self, files: &[RepoPath]) -> Vec<Step> {
        let command_of = |package: &Package| {
            let is_own = |file: &&RepoPath| {
                let owner = self.package_of(file.as_str());
                owner.is_some_and(|owner| owner.suite == package.suite)
            };
            let own = files.iter().filter(is_own);
            let mut own: Vec<&str> = own
                .filter_map(|file| within(&package.folder, file.as_str()))
                .collect();
            // Beside tests that are named as such, other files of a test folder are their helpers.
            if own.iter().any(|file| is_named_as_test(file)) {
                own.retain(|file| is_named_as_test(file) || role_of(file) == FileRole::Source);
            }
            Some(Step {
                command: (package.run_tests_in)(package, &own)?,
                ..package.suite.clone()
            })
        };
        let packages = self.packages_of(files);
        packages.iter().filter_map(command_of).collect()
    }

    /// Finds the nearest package of the file's own language or, failing that, of any language.
    fn package_of(&self, file: &str) -> Option<Package> {
        let owns_file = |detector_index: &usize| DETECTORS[*detector_index].ecosystem().owns(file);
        let nearest = |detector_indexes: Vec<usize>| {
            let places = ancestors(parent(file)).flat_map(|folder| {
                detector_indexes
                    .iter()
                    .map(move |detector_index| (*detector_index, folder))
            });
            let has_manifest = |(detector_index, folder): &(usize, &str)| {
                manifests_of(DETECTORS[*detector_index])
                    .map(|name| join(folder, name))
                    .any(|it| self.has(&it) && detector_of_manifest(&it).is_some())
            };
            places
                .filter(has_manifest)
                .find_map(|(detector_index, folder)| self.package(detector_index, folder))
        };
        let detector_indexes = || 0..DETECTORS.len();
        // Some projects get by with no manifest at all.
        let without_manifest = || {
            detector_indexes()
                .filter(owns_file)
                .find_map(|detector_index| self.package(detector_index, ""))
        };
        nearest(detector_indexes().filter(owns_file).collect())
            .or_else(without_manifest)
            .or_else(|| nearest(detector_indexes().collect()))
    }

    /// Asks one detector for the package in `folder`, and remembers its answer.
    fn package(&self, detector_index: usize, folder: &str) -> Option<Package> {
        let read = || DETECTORS[detector_index].package(self, folder);
        locked(&self.packages)
            .entry((detector_index, folder.to_owned()))
            .or_insert_with(read)
            .clone()
    }

    /// The files that hold tests, going by their names and folders.
    pub fn test_files(&self) -> Vec<&str> {
        self.files
            .iter()
            .map(String::as_str)
            .filter(|file| holds_tests(file))
            .collect()
    }

    /// The names by which tests may import the project's code: those of its source files and their
    /// folders.
    pub fn module_names(&self) -> BTreeSet<&str> {
        let is_code = |file: &&String| {
            ecosystem_of_source(file).is_some() && role_of(file) == FileRole::Source
        };
        let parts = self
            .files
            .iter()
            .filter(is_code)
            .flat_map(|file| file.split('/'));
        parts
            .filter_map(|part| part.split('.').next())
            .filter(|name| !name.is_empty())
            .collect()
    }

    /// A file's text. It is empty if the file is not there.
    pub fn source(&self, path: &str) -> String {
        self.text("", path)
    }

    /// Whether the base commit has a file at this path.
    pub fn has(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    /// The files under `folder`, as paths from it.
    fn under<'a>(&'a self, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = join(folder, "");
        self.files
            .range(prefix.clone()..)
            .map_while(move |file| file.strip_prefix(&prefix))
    }

    /// Reads a file of the base commit. The text is empty if the file is not there.
    fn text(&self, folder: &str, name: &str) -> String {
        let path = join(folder, name);
        let read = || {
            let bytes = path
                .parse()
                .ok()
                .filter(|_| self.has(&path))
                .and_then(|path| self.git.read(&self.base, &path).ok()?);
            text::decode(&bytes.unwrap_or_default())
        };
        locked(&self.manifests)
            .entry(path.clone())
            .or_insert_with(read)
            .clone()
    }

    /// Reads a TOML file of the base commit. `None` if it does not parse.
    fn toml(&self, folder: &str, name: &str) -> Option<toml::Table> {
        self.text(folder, name).parse().ok()
    }
}

impl Step {
    /// A command that the user or an agent has named. It runs at the root.
    pub fn given(command: &str) -> Self {
        Self {
            command: command.into(),
            folder: String::new(),
            detected: false,
        }
    }

    /// A command that a detector has found.
    fn found(folder: &str, command: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            folder: folder.into(),
            detected: true,
        }
    }
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let command = crate::model::secrets::mask(&self.command);
        match self.folder.as_str() {
            "" => f.write_str(&command),
            folder => write!(f, "cd {} && {command}", text::quote(folder)),
        }
    }
}

impl Package {
    /// A package with nothing to install or build, whose suite command also takes test files.
    fn new(folder: &str, suite: impl Into<String>) -> Self {
        let suite = Step::found(folder, suite);
        let narrow = |package: &Self, tests: &[&str], _: &[&str]| {
            package.run_with(tests.iter().map(|test| text::quote(test)))
        };
        Self {
            folder: folder.into(),
            install: None,
            installed: true,
            build: Vec::new(),
            runner: suite.command.clone(),
            suite,
            narrow,
            run_tests_in: |package, files| (package.narrow)(package, files, files),
            every_step: None,
            without_doctests: None,
        }
    }

    /// The steps that a new worktree needs: the install, unless the checkout has the dependencies.
    pub fn setup(&self) -> &[Step] {
        if self.installed {
            &[]
        } else {
            self.install.as_slice()
        }
    }

    /// Adds `arguments` to the runner. `None` if there are none, since that would be the whole
    /// suite again.
    fn run_with(&self, arguments: impl Iterator<Item = String>) -> Option<String> {
        let arguments: BTreeSet<String> = arguments.collect();
        (!arguments.is_empty()).then(|| format!("{} {}", self.runner, text::join(arguments, " ")))
    }
}

/// Keeps the first of the packages that share a suite command.
fn distinct(packages: impl Iterator<Item = Package>) -> Vec<Package> {
    let mut kept: Vec<Package> = Vec::new();
    for package in packages {
        if kept.iter().all(|other| other.suite != package.suite) {
            kept.push(package);
        }
    }
    kept
}

/// The index of a manifest's detector, unless the manifest only serves another package's tests.
fn detector_of_manifest(path: &str) -> Option<usize> {
    let name = path.rsplit('/').next()?;
    let detector_index = DETECTORS
        .iter()
        .position(|detector| manifests_of(*detector).any(|known| known == name))?;
    let among_tests = role_of(&join(parent(path), "file")) == FileRole::Test;
    (!among_tests && !ecosystem::is_dependency(path)).then_some(detector_index)
}

/// The row of a source file, if some detector serves that row.
fn ecosystem_of_source(path: &str) -> Option<&'static Ecosystem> {
    DETECTORS
        .iter()
        .map(|detector| detector.ecosystem())
        .find(|row| row.owns(path))
}

/// A module's name: that of its file, or of its folder if the file's says nothing.
fn stem(path: &str) -> &str {
    let mut names = path
        .rsplit('/')
        .map(|name| name.split('.').next().unwrap_or(name));
    names
        .find(|name| !name.is_empty() && !ecosystem::lists(|row| row.folders.index_files, name))
        .unwrap_or(path)
}

/// The folder of a path. It is empty for a file at the root.
fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// `folder` and each folder above it, up to the root, which is empty.
fn ancestors(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| {
        (!folder.is_empty()).then(|| parent(folder))
    })
}

/// Joins a name to a folder, which is empty for the root.
fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() {
        name.into()
    } else {
        format!("{folder}/{name}")
    }
}

/// The path from `folder` to `path`. `None` if the path lies elsewhere.
fn within<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(&join(folder, ""))
}
